example: veteran
