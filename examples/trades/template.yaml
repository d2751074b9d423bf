sources:
  trades:
    file: trades.csv
    timezone: America/New_York
    fields: {price: decimal(2)}
  quotes:
    file: quotes.csv
    timezone: America/New_York
    fields: {bid: decimal(2), ask: decimal(2)}

pipelines:
  quotes by ticker:
    from: quotes
    stages:
      - partitionBy: [ticker]

  priced:
    description: Each trade with the quote in force, if that is under five minutes old.
    from: trades
    stages:
      - partitionBy: [ticker]
      - partitionedTransform:
          other: quotes by ticker
          stages:
            - asOfJoin: {right_input: other, using: [ticker], left_time: time, right_time: time, tolerance: 5m}
      - merge: {}

  volume:
    from: trades
    stages:
      - aggregate:
          group_by: [ticker]
          aggregations:
            shares: sum(size)
            mean_price: round(sum(price * size) / sum(size), 3)
