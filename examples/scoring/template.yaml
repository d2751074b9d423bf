sources:
  reviews: {file: reviews.csv, key: id}

pipelines:
  scored:
    from: reviews
    stages:
      - exec: {command: [python3, score.py, weights.json], input_fields: [text], fields: {score: int}, timeout: 5m}

  products:
    from: scored
    stages:
      - aggregate: {group_by: [product], aggregations: {reviews: count(), mean_score: mean(score)}}

tests:
  opposite words cancel out:
    given:
      reviews: [{id: 1, product: mug, text: Good but late}]
    expect:
      products: [{product: mug, reviews: 1, mean_score: 0}]
