example: whas500
