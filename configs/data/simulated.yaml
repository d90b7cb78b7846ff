example: simulated
