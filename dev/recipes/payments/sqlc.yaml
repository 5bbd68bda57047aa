version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: query.sql
    gen:
      go:
        package: payments
        out: .
        sql_package: pgx/v5
        overrides:
          - column: payments.id
            go_type: {type: PaymentID}
