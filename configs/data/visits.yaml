example: visits
id: patient
visit: month
unit: months
