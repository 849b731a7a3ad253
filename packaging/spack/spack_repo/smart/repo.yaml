repo:
  namespace: smart
  api: v2.0
