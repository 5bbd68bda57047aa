version: v2
plugins:
  - local: protoc-gen-ts_proto
    out: gen
    opt:
      - esModuleInterop=true
      - useJsTypeOverride=true
