"""What ``survnets analyze`` runs: each analysis turns a sample into tables and figures."""
