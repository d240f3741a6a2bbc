# A CSV or TSV file: data=table data.path=FILE data.target=COLUMN. See docs/own-data.md.
name: table
