panels:
  - title: RICA, 200 filters
    data: [cifar10]
    overrides: experiment=cifar_rica frac=0.1,0.25,0.5,0.75,1 seed=0,1,2
    free: [frac]
    curves:
      nokernel: dict=nokernel
      SE: dict=se_kernel
  - title: RICA, by size
    data: [cifar10]
    overrides: experiment=cifar_rica frac=0.5 seed=0,1,2
    free: [model.features]
    x: filter_params
    log_x: true
    curves:
      RICA: dict=nokernel model.features=50,100,200,400,800,1600
      RICA-50%: dict=se_kernel model.features=100,200,400,800,1600
  - title: RICA, 100 filters
    data: [stl10, npz]
    overrides: experiment=stl_rica frac=0.1,0.25,0.5,0.75,1 seed=0,1,2
    free: [frac]
    curves:
      nokernel: dict=nokernel
      SE: dict=se_kernel
  - title: RICA, by size
    data: [stl10, npz]
    overrides: experiment=stl_rica frac=0.5 seed=0,1,2
    free: [model.features]
    x: filter_params
    log_x: true
    curves:
      RICA: dict=nokernel model.features=50,100,200,400,800
      RICA-50%: dict=se_kernel model.features=100,200,400,800,1600
