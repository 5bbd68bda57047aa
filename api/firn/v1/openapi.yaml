openapi: 3.1.0
info:
  title: Firn ID service
  version: "1"
  description: |
    Hands out unique IDs. IDs are always JSON strings, because 64 bits do not
    fit a JavaScript number. No reply may be cached. No call can repeat an ID if
    it is made again, and status 503 means "try another server". Arguments go in the
    query, never in a body; an unknown or repeated one is refused.
servers:
  - url: http://127.0.0.1:8470
security:
  - {}
  - token: []
  - clientCertificate: []
paths:
  /v1/ids:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/count"
      - name: kind
        in: query
        description: The kind of ID.
        schema:
          type: string
          enum: [snowflake, uuid7, uuid4, ulid]
          default: snowflake
    post:
      operationId: issue
      summary: Issue a batch of IDs
      responses:
        "200": { $ref: "#/components/responses/IDs" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: issueByGet
      summary: The same as POST
      responses:
        "200": { $ref: "#/components/responses/IDs" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/ids:
    post:
      operationId: issueFromCounter
      summary: Issue a batch of a counter's IDs
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/count"
        - $ref: "#/components/parameters/buffered"
      responses:
        "200": { $ref: "#/components/responses/IDs" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/blocks:
    post:
      operationId: leaseBlock
      summary: Lease a block of consecutive IDs, for good
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/buffered"
        - name: size
          in: query
          description: How many IDs the block holds. A counter's very last block may hold fewer. For a strict counter the default is 1.
          schema: { type: integer, minimum: 1, maximum: 1000000000, default: 10000 }
      responses:
        "200":
          description: The block. Both ends belong to it.
          headers:
            Firn-Namespace-Identity: { $ref: "#/components/headers/identity" }
            Firn-Coasting: { $ref: "#/components/headers/coasting" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Block" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/numbers:
    post:
      operationId: issueNumbers
      summary: Issue numbers of a counter that has a format
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
        - { name: scope, in: query, description: "The format's {scope}, of up to 128 bytes.", schema: { type: string } }
        - { name: date, in: query, description: "The date of a late document. The default is today in the format's zone.", schema: { type: string, format: date } }
        - { name: count, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 1 } }
      responses:
        "200":
          description: The numbers, in rising order.
          headers:
            Firn-Namespace-Identity: { $ref: "#/components/headers/identity" }
            Firn-Coasting: { $ref: "#/components/headers/coasting" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Numbers" }
            text/plain:
              schema: { type: string, description: One number a line. }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/create:
    post:
      operationId: createCounter
      summary: Create a counter, or with a name that ends in ":*" a family
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
        - { name: start, in: query, description: The first ID., schema: { type: string, default: "1" } }
        - { name: strict, in: query, description: Take each number from the store., schema: { type: boolean, default: false } }
        - { name: max_keys, in: query, description: How many counters a family may start., schema: { type: integer, minimum: 1, maximum: 1000000, default: 100000 } }
        - { name: format, in: query, description: "How the numbers are spelt, such as ORD-{YYYY}-{N:4}.", schema: { type: string } }
        - { name: zone, in: query, description: The IANA time zone of the format's dates., schema: { type: string, default: UTC } }
        - { name: fiscal_start, in: query, description: The first month of the format's fiscal year., schema: { type: integer, minimum: 1, maximum: 12 } }
        - { name: trust_store, in: query, description: "Allow it in a shared store that has no witness, where a restore can make it repeat numbers.", schema: { type: boolean, default: false } }
      responses:
        "200": { $ref: "#/components/responses/Counter" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/raise:
    post:
      operationId: raiseCounter
      summary: Move a counter up
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
        - { name: next, in: query, required: true, description: The first ID of its next block., schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Counter" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/limit:
    post:
      operationId: raiseKeyLimit
      summary: Let a family start more counters, or a formatted counter more series
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
        - { name: max_keys, in: query, required: true, schema: { type: integer, minimum: 1, maximum: 1000000 } }
      responses:
        "200": { $ref: "#/components/responses/Counter" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/retire:
    post:
      operationId: retireCounter
      summary: Make a counter or a family refuse to issue
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
      responses:
        "200": { $ref: "#/components/responses/Counter" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}/revive:
    post:
      operationId: reviveCounter
      summary: Let a retired counter or family go on
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
      responses:
        "200": { $ref: "#/components/responses/Counter" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters/{name}:
    get:
      operationId: getCounter
      summary: Read a counter or a family
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/namespace"
      responses:
        "200": { $ref: "#/components/responses/Counter" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/counters:
    get:
      operationId: listCounters
      summary: List a page of the counters that the caller may read
      parameters:
        - $ref: "#/components/parameters/namespace"
        - { name: after, in: query, description: The last reply's next_after., schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Counters" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/workers:
    get:
      operationId: workers
      summary: List the workers that have been used, and the reservations
      parameters:
        - $ref: "#/components/parameters/namespace"
      responses:
        "200": { $ref: "#/components/responses/Workers" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/decode/{id}:
    get:
      operationId: decode
      summary: Show the fields of an ID
      parameters:
        - $ref: "#/components/parameters/namespace"
        - name: id
          in: path
          required: true
          description: An ID of any kind, or a public ID. A 64-bit ID is read with the layout of its era.
          schema: { type: string }
      responses:
        "200":
          description: The fields.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Decoded" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/layout:
    get:
      operationId: layout
      summary: Show a namespace's layout
      parameters:
        - $ref: "#/components/parameters/namespace"
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Layout" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/public/encode/{id}:
    get:
      operationId: encodePublic
      summary: Give a 64-bit ID its public form
      parameters:
        - $ref: "#/components/parameters/namespace"
        - { name: id, in: path, required: true, schema: { type: string } }
        - { name: prefix, in: query, required: true, description: "The type of thing, such as ord.", schema: { type: string } }
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PublicID" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /v1/public/decode/{public_id}:
    get:
      operationId: decodePublic
      summary: Find the ID behind a public ID
      parameters:
        - $ref: "#/components/parameters/namespace"
        - { name: public_id, in: path, required: true, schema: { type: string } }
        - { name: prefix, in: query, description: The only prefix to accept., schema: { type: string } }
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ID" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Error" }
  /healthz:
    get:
      operationId: alive
      summary: Is the process alive? This never depends on the store.
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
  /readyz:
    get:
      operationId: ready
      summary: Can this server issue now?
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        "200":
          description: The metrics.
          content:
            text/plain:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }
  /openapi.yaml:
    get:
      operationId: describe
      summary: This document
      responses:
        "200":
          description: The document.
          content:
            application/yaml:
              schema: { type: object }
        default: { $ref: "#/components/responses/Error" }
  /:
    get:
      operationId: statusPage
      summary: The status page, for people
      parameters:
        - $ref: "#/components/parameters/namespace"
        - name: id
          in: query
          description: An ID to decode on the page.
          schema: { type: string }
      responses:
        "200":
          description: The page.
          content:
            text/html:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed when the server has a token file or a callers file.
    clientCertificate:
      type: mutualTLS
      description: Needed when the server has a client CA.
  parameters:
    namespace:
      name: namespace
      in: query
      description: The namespace to ask. The default is the server's own. The reply repeats it in the header Firn-Namespace.
      schema: { type: string }
    count:
      name: count
      in: query
      description: How many IDs, up to the server's limit (10,000 by default).
      schema: { type: integer, minimum: 1, maximum: 100000, default: 1 }
    buffered:
      name: Firn-Buffered
      in: header
      description: The caller will keep the IDs for later. A strict counter then refuses with counter_strict, and loses no number.
      schema: { type: boolean, default: false }
    name:
      name: name
      in: path
      required: true
      description: The name of a counter, of a family, or of a family's key.
      schema: { type: string }
  headers:
    coasting:
      description: Present while the server has lost its store and is coasting. Prefer another.
      schema: { type: boolean }
    identity:
      description: >-
        The namespace within which 64-bit IDs are unique; absent for UUIDs and
        ULIDs. Never mix IDs from replies that differ in it.
      schema: { type: string }
  responses:
    IDs:
      description: Exactly as many IDs as were asked for.
      headers:
        Firn-Namespace-Identity: { $ref: "#/components/headers/identity" }
        Firn-Coasting: { $ref: "#/components/headers/coasting" }
        Firn-Strict:
          description: Present if the IDs are a strict counter's, which must not be buffered.
          schema: { type: boolean }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/IDs" }
        text/plain:
          schema: { type: string, description: One ID a line. }
    Counter:
      description: The counter, after any change.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Counter" }
    Counters:
      description: Up to 1,000 counters and families.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Counters" }
    Workers:
      description: The answer.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Workers" }
    OK:
      description: It is so.
      content:
        text/plain:
          schema: { type: string }
    Unavailable:
      description: This server cannot do it now. Try another.
      headers:
        Retry-After:
          description: Seconds to wait before asking this server again.
          schema: { type: integer }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Error:
      description: The call is wrong, and another server would refuse it too; or the caller is over its rate (429).
      headers:
        Retry-After:
          description: With 429, the seconds to wait.
          schema: { type: integer }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
  schemas:
    IDs:
      type: object
      required: [ids]
      properties:
        ids:
          type: array
          items: { type: string }
        coasting: { type: boolean, description: As the header Firn-Coasting. }
    Block:
      type: object
      required: [first, last]
      properties:
        first: { type: string }
        last: { type: string }
        coasting: { type: boolean, description: As the header Firn-Coasting. }
    ID:
      type: object
      required: [id]
      properties:
        id: { type: string }
    PublicID:
      type: object
      required: [public_id]
      properties:
        public_id: { type: string }
    Layout:
      type: object
      properties:
        layout: { type: string, description: "The preset's name, or else the spec." }
        spec: { type: string }
        time_bits: { type: integer }
        worker_bits: { type: integer }
        sequence_bits: { type: integer }
        tick_ms: { type: integer }
        workers: { type: integer }
        ids_per_second: { type: number, description: For each worker. }
        epoch: { type: string, format: date-time }
        end: { type: string, format: date-time }
        namespace: { type: string }
        identity: { type: string }
        floor: { type: string, description: Absent if there is none. }
        eras:
          type: array
          description: The layouts over time, oldest first. An ID belongs to the last era whose floor is below it.
          items:
            type: object
            required: [floor, layout, start]
            properties:
              floor: { type: string }
              layout: { type: string, description: The spec. }
              start: { type: string, format: date-time, description: "For the first era, its layout's epoch." }
    Counter:
      type: object
      required: [name]
      properties:
        name: { type: string }
        next: { type: string, description: "The first ID of the next block; for a family, of each new key." }
        strict: { type: boolean }
        retired: { type: boolean }
        keys: { type: integer, description: How many counters a family has started. }
        max_keys: { type: integer }
        format: { type: string, description: "The pattern of a formatted counter, whose name is then its family's." }
        zone: { type: string }
        fiscal_start: { type: integer }
        error: { type: string, description: Why the record is unreadable. }
    Numbers:
      type: object
      required: [numbers]
      properties:
        numbers:
          type: array
          items: { type: string }
    Counters:
      type: object
      required: [counters]
      properties:
        counters:
          type: array
          items: { $ref: "#/components/schemas/Counter" }
        next_after: { type: string, description: Absent on the last page. }
    Workers:
      type: object
      required: [workers, reservations]
      properties:
        workers:
          type: array
          items:
            type: object
            required: [worker, state]
            properties:
              worker: { type: integer }
              state: { type: string, examples: [held, cooling, reserved, free, unreadable] }
              node: { type: string }
              window_start: { type: string, format: date-time }
              ceiling: { type: string, format: date-time }
              written: { type: string, format: date-time }
              error: { type: string }
        reservations:
          type: array
          items:
            type: object
            required: [workers, state, grantee]
            properties:
              workers: { type: string, examples: [512-1023] }
              state: { type: string, examples: [reserved, reserving] }
              grantee: { type: string }
              above: { type: string, format: date-time, description: The time after which the grantee may issue. }
              database: { type: boolean }
              stop: { type: string, format: date-time }
    Decoded:
      type: object
      required: [id, kind]
      properties:
        id: { type: string }
        kind: { type: string, examples: [snowflake, uuid7, uuid4, ulid] }
        time: { type: string, format: date-time, description: Absent if the ID holds no time. }
        worker: { type: integer, description: Only for 64-bit IDs. }
        sequence: { type: integer, description: Only for 64-bit IDs. }
        layout: { type: string, description: The preset or spec that a 64-bit ID was read with. }
        node: { type: string, description: "The node that made a 64-bit ID, if the workers' history tells." }
        uuid: { type: string, description: The UUID in a TypeID. }
        public_id: { type: string, description: "The public ID that was given, if one was." }
        implausible: { type: boolean, description: Present if the time is unlikely to be when the ID was made. }
        plausible_layouts:
          type: array
          items: { type: string }
          description: With implausible, the presets that would give a likelier time.
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code:
              type: string
              description: The cause. Codes keep their meaning; later versions may add more.
              examples:
                - bad_request
                - bad_count
                - bad_id
                - body_too_large
                - unauthenticated
                - forbidden
                - rate_limited
                - unknown_namespace
                - not_found
                - method_not_allowed
                - unknown_counter
                - counter_exhausted
                - family_full
                - counter_exists
                - counter_lowered
                - no_witness
                - counter_strict
                - counter_formatted
                - retired
                - starting
                - draining
                - fenced
                - clock_behind
                - clock_ahead
                - layout_ended
                - store_unavailable
                - store_set_back
                - wrong_stores
                - bad_record
                - overloaded
                - canceled
            message: { type: string, description: For people. Its wording may change. }
            limit: { type: integer, description: "The limit that was passed, if there is one." }
