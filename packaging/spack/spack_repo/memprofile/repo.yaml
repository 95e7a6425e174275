repo:
  namespace: memprofile
  api: v2.0
