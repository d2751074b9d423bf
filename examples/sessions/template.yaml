functions:
  parsePath: {parameters: [url], expression: 'regexExtract(url, "^https?://[^/]+([^?#]*)", 1)'}

macros:
  numberSessions:
    description: Adds the field session, which increases after each period of inactivity.
    parameters: [by, time, timeout]
    stages:
      - window:
          partition_by: ['${by}']
          order_by: ['${time}']
          selections:
            is_start: coalesce(${time} - lag(${time}) > duration("${timeout}"), true)
      - window:
          partition_by: ['${by}']
          order_by: ['${time}']
          selections:
            session: 'cumSum(is_start ? 1 : 0)'
      - dropFields: [is_start]

sources:
  views: {file: views.csv, key: id}

pipelines:
  sessions:
    from: views
    stages:
      - use: {macro: numberSessions, with: {by: visitor, time: time, timeout: 30m}}
      - aggregate:
          group_by: [visitor, session]
          aggregations:
            start: min(time)
            views: count()
            landing_page: argMin(parsePath(url), time)
            converted: countIf(parsePath(url) == "/checkout") > 0

tests:
  exactly 30 minutes of inactivity continues a session:
    given:
      views:
        - {id: 1, visitor: cy, time: 2031-03-01T09:00:00Z, url: 'https://shop.example/a'}
        - {id: 2, visitor: cy, time: 2031-03-01T09:30:00Z, url: 'https://shop.example/b'}
    expect:
      sessions: [{visitor: cy, session: 1, start: 2031-03-01T09:00:00Z, views: 2, landing_page: /a, converted: false}]
