example: pycox_gbsg
