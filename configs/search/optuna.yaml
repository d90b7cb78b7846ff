strategy: optuna
