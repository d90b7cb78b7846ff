"""The built-in backbones. A backbone is any module that turns an input into (rows, width)."""
