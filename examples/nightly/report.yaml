# Stands in for a reader of the warehouse.
sources:
  report:
    sqlite: {file: out/warehouse.db, query: 'select payment_id, customer_id, plan from payments order by payment_id'}
