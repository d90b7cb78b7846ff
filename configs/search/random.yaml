strategy: random
