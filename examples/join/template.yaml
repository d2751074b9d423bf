sources:
  My Source:
    description: Readings, keyed key.0, key.1 and so on.
    value:
      key.0: {value: 1}
      key.1: {value: 15}
      key.2: {value: 8}

  My Other Source:
    description: Categories, keyed by the number alone.
    value:
      "0": {other_value: a}
      "1": {other_value: b}
      "3": {other_value: c}

pipelines:
  My Pipeline:
    description: The readings that have a category.
    from: My Source
    stages:
      - innerJoin:
          right_input: My Other Source
          right_key: '"key." + key'
          right_selections:
            other_value: '"category " + other_value'
