example: pycox_metabric
