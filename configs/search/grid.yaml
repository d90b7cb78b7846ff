strategy: grid
