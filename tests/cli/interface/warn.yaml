mode: warn
