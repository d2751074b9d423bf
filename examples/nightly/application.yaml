# Stands in for the application that owns the customers table.
sources:
  customers:
    key: customer_id
    value:
      - {customer_id: 1, name: Harbour Cafe, plan: basic, updated_at: 2031-01-05T09:00:00Z}
      - {customer_id: 2, name: Linden Books, plan: pro, updated_at: 2031-01-20T14:30:00Z}
sinks:
  database: {from: customers, sqlite: {file: out/application.db, table: customers}}
