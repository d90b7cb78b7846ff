example: pycox_support
