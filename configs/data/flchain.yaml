example: flchain
