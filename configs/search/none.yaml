strategy: null
