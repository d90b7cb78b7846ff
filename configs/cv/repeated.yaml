repeats: 3
