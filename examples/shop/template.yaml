include: [tests.yaml]

vars:
  regular_from: 2 # orders that make a customer a regular

sources:
  customers: {file: data/customers.csv, key: customer_id}
  products:
    file: data/products.csv
    key: sku
    fields: {price: decimal(2)!}
  orders:
    description: One file a month.
    file: data/orders/*.csv
    key: order_id
    fields: {quantity: int!}

pipelines:
  sales:
    description: Paid orders with their product, customer and total.
    from: orders
    stages:
      - error: {if: quantity <= 0, message: '"an order must be for at least one item"'}
      - filter: status == "paid"
      - leftJoin: {right_input: products, using: [sku]}
      - error: {if: price == null, message: '"the product is not in the catalogue"'}
      - leftJoin: {right_input: customers, using: [customer_id]}
      - warn: {if: name == null, message: '"unknown customer " + customer_id'}
      - withFields: {total: price * quantity}

  revenue:
    description: Takings by month.
    from: sales
    stages:
      - aggregate:
          group_by: {month: 'truncate(day, "month")'}
          aggregations: {orders: count(), revenue: sum(total)}

  regulars:
    description: Customers who came back, best first.
    from: sales
    stages:
      - aggregate:
          group_by: [customer_id, name]
          aggregations: {orders: count(), spent: sum(total)}
      - filter: orders >= vars.regular_from
      - sort: [{desc: spent}]

sinks:
  report: {from: revenue, file: out/revenue.csv}
