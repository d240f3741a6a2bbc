# Random connections: U is columns of the identity.
name: rand_con
kind: rand_con
