vars: {least: 2}
sources:
  orders: {file: orders.csv, key: id}
  tax rate: {value: 0.2}
pipelines:
  large:
    description: Orders of several items.
    from: orders
    stages:
      - error: {if: quantity < 0, message: '"negative quantity"'}
      - warn: {if: quantity > 50, message: '"a bulk order"'}
      - filter: quantity >= vars.least
      - withFields: {total: price * quantity}
