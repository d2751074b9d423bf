sources:
  payments:
    description: Files that a payment provider drops off. Their rows outlive them.
    file: landing/*.csv
    mode: append
    allow_empty: true
    key: payment_id
    fields: {payment_id: int, customer_id: int, paid_at: timestamp, amount: decimal(2)}
    rejects: {stream: rejected_payments, max_rows: 10}
  customers:
    description: The application's table, of which each deploy fetches only the changed rows.
    sqlite: {file: out/application.db, query: select * from customers}
    mode: merge
    key: customer_id
    cursor: {field: updated_at}
    fields: {customer_id: int, name: string, plan: string, updated_at: timestamp}

pipelines:
  customer_history:
    from: customers
    stages:
      - snapshot: {track: [plan], updated_at: updated_at}
  payments_by_plan:
    description: Each payment, with the plan that its customer had at the time.
    from: payments
    stages:
      - asOfJoin:
          right_input: customer_history
          using: customer_id
          left_time: paid_at
          right_time: valid_from
          right_selections: [plan]
      - warn: {if: plan == null, message: '"no customer at that time"'}

sinks:
  warehouse:
    from: payments_by_plan
    sqlite: {file: out/warehouse.db, table: payments}
