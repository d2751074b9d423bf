functions:
  classifyChange:
    parameters: [before, after, is_first]
    expression: >
      is_first ? "new" : before == 0 ? "reactivation" : after == 0 ? "churn" : after > before ? "expansion" : "contraction"

sources:
  subscriptions:
    file: subscriptions.csv
    key: id
    fields: {start: date, end: date, monthly_price: decimal(2)}

pipelines:
  movements:
    description: Each month in which a customer's recurring revenue changes.
    from: subscriptions
    stages:
      - unpivot: {fields: [start, end], name: event, value: day}
      - filter: day != null
      - aggregate:
          group_by: [customer, {month: 'truncate(day, "month")'}]
          aggregations: {change: 'sum(event == "start" ? monthly_price : -monthly_price)'}
      - filter: change != 0
      - window:
          partition_by: [customer]
          order_by: [month]
          selections: {mrr: cumSum(change), is_first: rowNumber() == 1}
      - select:
          selections: [customer, month, change, mrr, {kind: 'classifyChange(mrr - change, mrr, is_first)'}]

  monthly:
    from: movements
    stages:
      - aggregate: {group_by: [month], aggregations: {change: sum(change)}}
      - window: {selections: {mrr: cumSum(change)}}

tests:
  a renewal at the same price is no movement:
    given:
      subscriptions:
        - {id: 1, customer: cedar, start: 2031-01-01, end: 2031-02-01, monthly_price: 10}
        - {id: 2, customer: cedar, start: 2031-02-01, end: null, monthly_price: 10}
    expect:
      movements: [{customer: cedar, month: 2031-01-01, change: 10, mrr: 10, kind: new}]
