# edk template validate    finds mistakes
# edk template preview X   shows the first rows of the stream X
# edk template test        runs the tests below
# edk template deploy      builds every stream into a workspace

sources:
  customers:
    file: data/customers.csv
    key: customer_id
  orders:
    file: data/orders.csv
    key: order_id
    fields: {price: decimal(2)}

pipelines:
  sales:
    description: Each order with its customer and its total.
    from: orders
    stages:
      - error: {if: quantity <= 0, message: '"an order must be for at least one item"'}
      - leftJoin: {right_input: customers, using: [customer_id]}
      - withFields: {total: price * quantity}

  revenue:
    description: Orders and takings by country.
    from: sales
    stages:
      - aggregate:
          group_by: [country]
          aggregations: {orders: count(), revenue: sum(total)}

tests:
  an order from an unknown customer is kept:
    given:
      orders: [{order_id: 1, customer_id: C9, item: kettle, quantity: 2, price: 24.50}]
      customers: []
    expect:
      sales: [{order_id: 1, name: null, total: 49.00}]
