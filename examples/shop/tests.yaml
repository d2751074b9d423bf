tests:
  cancelled orders bring in nothing:
    given:
      orders:
        - {order_id: 1, day: 2024-03-01, customer_id: C1, sku: MUG, quantity: 2, status: paid}
        - {order_id: 2, day: 2024-03-09, customer_id: C1, sku: MUG, quantity: 9, status: cancelled}
      products: [{sku: MUG, product: Mug, price: 0.10}]
    expect:
      revenue: [{month: 2024-03-01, orders: 1, revenue: 0.20}]

  an unknown product stops the deploy:
    given:
      orders: [{order_id: 1, day: 2024-03-01, customer_id: C1, sku: HAT, quantity: 1, status: paid}]
    expect_error: not in the catalogue
