example: gbsg2
