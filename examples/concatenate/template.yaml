sources:
  Counter:
    value:
      mon: {sales: 14, takings: 210}
      tue: {sales: 9, takings: 135}
  Website:
    value:
      mon: {sales: 31, takings: 402.5, returns: 2}
      tue: {sales: 27, takings: 388.25, returns: 0}
  Market:
    value:
      sat: {sales: 52, takings: 610}

pipelines:
  All Sales:
    from: Counter
    stages:
      - concatenate:
          discriminator_name: channel
          inputs:
            - {input: Website, discriminator_value: Online}
            - Market
