sources:
  readings: {file: readings.csv, key: day}

pipelines:
  transformed:
    from: readings
    stages:
      - select:
          selections:
            - day
            - plus_ten: price + 10
            - rounded: round(price, 2)
            - magnitude: abs(balance)
            - sine: round(sin(radians(angle)), 6)

  changes:
    description: Each day against the days before it.
    from: readings
    stages:
      - window:
          order_by: [day]
          selections:
            change: diff(balance)
            running: cumSum(balance)
            mean_of_two: rollingMean(balance, 2)
      - dropFields: [price, angle]
