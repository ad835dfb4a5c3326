openapi: 3.0.3
info:
  title: Thermocline's admin API
  version: '1'
  description: What a daemon serves under /v1 at its admin address. A GET changes nothing and takes the read token; any other method takes the admin token. Replies may gain fields. See docs/api.md.
security:
  - token: []
  - {}
tags:
  - name: operator
    description: Served by every process. One that lacks the store, the catalog or the gateway for a route answers 501.
  - name: engine
    description: Served by lineage. It also takes the events token.
  - name: daemon
    description: Calls between daemons, which also take the daemon token. The invalidator serves /v1/nodes/*, and a cache node the rest.
paths:
  /v1/heat:
    get:
      operationId: listHeat
      tags: [operator]
      summary: The partitions read in the last seven days, hottest first
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
        - {$ref: '#/components/parameters/database'}
        - {$ref: '#/components/parameters/table'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - {$ref: '#/components/parameters/max_age_seconds'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Heat'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/tags:
    get:
      operationId: listTags
      tags: [operator]
      summary: The tags in force, by cluster and partition
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
        - {$ref: '#/components/parameters/database'}
        - {$ref: '#/components/parameters/table'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - {$ref: '#/components/parameters/max_age_seconds'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Tags'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/plan:
    get:
      operationId: getPlan
      tags: [operator]
      summary: What a plan would tag, keep and untag
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
        - {$ref: '#/components/parameters/catalog'}
        - {$ref: '#/components/parameters/min_heat'}
        - {$ref: '#/components/parameters/budget'}
        - {$ref: '#/components/parameters/always'}
        - {$ref: '#/components/parameters/never'}
        - {$ref: '#/components/parameters/quota'}
        - {$ref: '#/components/parameters/remote'}
        - {$ref: '#/components/parameters/remote_weight'}
        - {$ref: '#/components/parameters/mode'}
        - {$ref: '#/components/parameters/defaults'}
        - {$ref: '#/components/parameters/database'}
        - {$ref: '#/components/parameters/table'}
        - {$ref: '#/components/parameters/action'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - {$ref: '#/components/parameters/max_age_seconds'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Plan'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/plan/apply:
    post:
      operationId: applyPlan
      tags: [operator]
      summary: Make a plan, write its tags, and queue their loads and evictions
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                at: {type: string, format: date-time, description: the time to take as now}
                catalog: {type: string, description: 'if given, it must be the process''s own'}
                min_heat: {type: string, description: as --min-heat}
                budget: {type: array, items: {type: string}, description: 'as --budget, such as bi=2TiB'}
                always: {type: array, items: {type: string}, description: as --always}
                never: {type: array, items: {type: string}, description: as --never}
                quota: {type: array, items: {type: string}, description: as --quota}
                remote: {type: array, items: {type: string}, description: as --remote}
                remote_weight: {type: string, description: as --remote-weight}
                mode: {type: array, items: {type: string}, description: as --mode}
                defaults: {type: boolean, description: 'with no settings and no tagger in the process, go by the defaults and not by the last plan applied'}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 100, description: rows in a page}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Plan'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/why:
    get:
      operationId: explain
      tags: [operator]
      summary: Whether a table or a partition is cached, and why; it takes as long as a plan
      parameters:
        - {$ref: '#/components/parameters/target'}
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
        - {$ref: '#/components/parameters/catalog'}
        - {$ref: '#/components/parameters/min_heat'}
        - {$ref: '#/components/parameters/budget'}
        - {$ref: '#/components/parameters/always'}
        - {$ref: '#/components/parameters/never'}
        - {$ref: '#/components/parameters/quota'}
        - {$ref: '#/components/parameters/remote'}
        - {$ref: '#/components/parameters/remote_weight'}
        - {$ref: '#/components/parameters/mode'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - {$ref: '#/components/parameters/max_age_seconds'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Explanation'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/overrides:
    get:
      operationId: listOverrides
      tags: [operator]
      summary: The pins and bans in force, oldest first
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
        - {$ref: '#/components/parameters/database'}
        - {$ref: '#/components/parameters/table'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - {$ref: '#/components/parameters/max_age_seconds'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Overrides'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: setOverride
      tags: [operator]
      summary: Pin or ban a table or a partition, and act on it at once
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [kind, target]
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                at: {type: string, format: date-time, description: the time to take as now}
                catalog: {type: string, description: 'if given, it must be the process''s own'}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 100, description: rows in a page}
                kind: {type: string, enum: [pin, ban]}
                target: {type: string, description: 'DB.TABLE[/PARTITION]'}
                ttl_seconds: {type: integer, description: absent for ever}
                by: {type: string, description: who to record; the token's name is added}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Plan'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/overrides/clear:
    post:
      operationId: clearOverrides
      tags: [operator]
      summary: Remove the pins and bans within a target, and let the policy decide at once
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [target]
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                at: {type: string, format: date-time, description: the time to take as now}
                catalog: {type: string, description: 'if given, it must be the process''s own'}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 100, description: rows in a page}
                target: {type: string, description: 'DB.TABLE[/PARTITION]'}
                by: {type: string, description: who to record; the token's name is added}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Plan'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/overrides/import:
    post:
      operationId: importOverrides
      tags: [operator]
      summary: Record all of an exported file, or none; the next plan acts on it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [version, overrides]
              properties:
                at: {type: string, format: date-time, description: the time to take as now}
                version: {type: integer, enum: [1]}
                overrides: {type: array, items: {$ref: '#/components/schemas/Override'}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Imported'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/jobs:
    get:
      operationId: listJobs
      tags: [operator]
      summary: The loads and evictions that are not done, parked ones first
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/cache'}
        - {$ref: '#/components/parameters/failed'}
        - {$ref: '#/components/parameters/parked'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Jobs'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/jobs/retry:
    post:
      operationId: retryJobs
      tags: [operator]
      summary: Make the jobs that failed due now
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                cache: {type: string, description: one cache's name}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 100, description: rows in a page}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Retried'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/nodes:
    get:
      operationId: listNodes
      tags: [operator]
      summary: The caches and their disks, as one node of each ring sees them now
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - {$ref: '#/components/parameters/max_age_seconds'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Nodes'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/files:
    post:
      operationId: files
      tags: [operator]
      summary: The live files of a table that may hold a matching row; it tells of the lake's values, so it takes the admin token
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [target]
              properties:
                target: {type: string, description: 'DB.TABLE, an s3:// URL, or a URL under the origins or the warehouse of the process'}
                where: {type: string, description: 'a SQL condition, of at most 256 KiB'}
                time_zone: {type: string, description: 'that of the engine''s session, such as UTC. Without it, any is allowed for'}
                read_optimized: {type: boolean, description: leave out Hudi's logs}
                engine: {type: string, enum: [duckdb, spark, trino], description: also spell the answer for this engine}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Selection'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/load:
    post:
      operationId: load
      tags: [operator]
      summary: Load a location's admitted files into every ring that has its origin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [location]
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                location: {type: string, description: 'a file or a folder, such as s3://lake/sales.db/orders. With where, a target of /v1/files'}
                where: {type: string, description: 'a SQL condition, of at most 256 KiB'}
                time_zone: {type: string, description: 'that of the engine''s session, such as UTC. Without it, any is allowed for'}
                read_optimized: {type: boolean, description: leave out Hudi's logs}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                type: object
                description: One line of a stream. The last has a result, with a failure if there was one.
                properties:
                  report: {$ref: '#/components/schemas/Progress'}
                  result: {$ref: '#/components/schemas/Empty'}
                  failure: {$ref: '#/components/schemas/Error'}
        default: {$ref: '#/components/responses/Error'}
  /v1/evict:
    post:
      operationId: evict
      tags: [operator]
      summary: Drop a location from every ring that has its origin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [location]
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                location: {type: string, description: 'a file or a folder, such as s3://lake/sales.db/orders'}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                type: object
                description: One line of a stream. The last has a result, with a failure if there was one.
                properties:
                  report: {$ref: '#/components/schemas/Progress'}
                  result: {$ref: '#/components/schemas/Empty'}
                  failure: {$ref: '#/components/schemas/Error'}
        default: {$ref: '#/components/responses/Error'}
  /v1/verify:
    post:
      operationId: verify
      tags: [operator]
      summary: Compare cached bytes with the origin, under a location or everywhere
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                location: {type: string, description: 'a file or a folder, such as s3://lake/sales.db/orders'}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                type: object
                description: One line of a stream. The last has a result, with a failure if there was one.
                properties:
                  report: {$ref: '#/components/schemas/Verification'}
                  result: {$ref: '#/components/schemas/Empty'}
                  failure: {$ref: '#/components/schemas/Error'}
        default: {$ref: '#/components/responses/Error'}
  /v1/switches:
    get:
      operationId: listSwitches
      tags: [operator]
      summary: The bypasses, pauses and leaves that are on
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Switches'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: turnSwitch
      tags: [operator]
      summary: Turn a switch, and wait up to five seconds for the nodes to obey
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [kind, state]
              properties:
                cluster: {type: string, description: 'one engine cluster, not all'}
                at: {type: string, format: date-time, description: the time to take as now}
                catalog: {type: string, description: 'if given, it must be the process''s own'}
                kind: {type: string, enum: [bypass, pause, leave]}
                state: {type: string, enum: ['on', 'off']}
                table: {type: string, description: 'DB.TABLE, to bypass one table'}
                by: {type: string, description: who to record; the token's name is added}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Turned'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/footprint:
    get:
      operationId: getFootprint
      tags: [operator]
      summary: What a leave of a cluster would remove
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
        - {$ref: '#/components/parameters/catalog'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Footprint'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/lag:
    get:
      operationId: listLag
      tags: [operator]
      summary: How far behind each stage is
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Stages'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/status:
    get:
      operationId: getStatus
      tags: [operator]
      summary: The stages, with a count of the nodes and jobs, and the switches that are on
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/doctor:
    get:
      operationId: listFindings
      tags: [operator]
      summary: Try each of the process's dependencies
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Findings'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/ingest:
    post:
      operationId: ingest
      tags: [operator]
      summary: 'Count a file of events: JSON Lines, plain or gzipped, of at most 16 MiB as sent'
      parameters:
        - {$ref: '#/components/parameters/cluster'}
        - {$ref: '#/components/parameters/at'}
        - {$ref: '#/components/parameters/name'}
        - {$ref: '#/components/parameters/lake_catalog'}
      requestBody:
        required: true
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                type: object
                description: One line of a stream. The last has a result, with a failure if there was one.
                properties:
                  report:
                    type: object
                    description: A line that was rejected.
                    required: [source, reason]
                    properties:
                      source: {type: string}
                      reason: {type: string}
                  result: {$ref: '#/components/schemas/Tally'}
                  failure: {$ref: '#/components/schemas/Error'}
        default: {$ref: '#/components/responses/Error'}
  /v1/rejected:
    get:
      operationId: listRejected
      tags: [operator]
      summary: The events that could not be counted, without their text
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/RejectedEvents'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/rejected/read:
    post:
      operationId: readRejected
      tags: [operator]
      summary: One such event; it can hold a query's text, so it takes the admin token
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id]
              properties:
                id: {type: integer}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/RejectedBody'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/backends:
    get:
      operationId: listBackends
      tags: [operator]
      summary: The gateway's coordinators, with their health and load
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Coordinators'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/drain:
    post:
      operationId: drain
      tags: [operator]
      summary: Send no new query to a cluster or a coordinator
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [target]
              properties:
                target: {type: string, description: 'a cluster, or a coordinator''s URL'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Coordinators'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/undrain:
    post:
      operationId: undrain
      tags: [operator]
      summary: Undo a drain
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [target]
              properties:
                target: {type: string, description: 'a cluster, or a coordinator''s URL'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Coordinators'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/explain:
    post:
      operationId: explainRouting
      tags: [operator]
      summary: Where a statement would go now, and why; nothing is run
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [sql]
              properties:
                sql: {type: string}
                user: {type: string}
                source: {type: string}
                client_tags: {type: array, nullable: true, items: {type: string}}
                catalog: {type: string, description: the session's}
                schema: {type: string, description: the session's}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Choice'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/choice:
    get:
      operationId: getChoice
      tags: [operator]
      summary: Where a query of the last hour went, and why
      parameters:
        - {name: query_id, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Choice'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/blocks:
    get:
      operationId: listBlocks
      tags: [operator]
      summary: The fingerprints that are refused or sent to the slow group, newest first
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Blocks'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/gateway/blocks/lift:
    post:
      operationId: liftBlocks
      tags: [operator]
      summary: End a fingerprint's blocks, and list those
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [fingerprint]
              properties:
                fingerprint: {type: string}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Blocks'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/events:
    post:
      operationId: postEvent
      tags: [engine]
      summary: Count one query event; the reply comes once it is stored
      parameters:
        - {$ref: '#/components/parameters/cluster'}
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, description: 'A Trino or OpenLineage event, or our own (event.schema.json). It may be gzipped.'}}}
      responses:
        '200':
          description: Done
          content: {text/plain: {schema: {type: string, pattern: ^(counted|duplicate|ignored)\n$}}}
        default: {$ref: '#/components/responses/Refusal'}
    put:
      operationId: putEvent
      tags: [engine]
      summary: Count one query event; the reply comes once it is stored
      parameters:
        - {$ref: '#/components/parameters/cluster'}
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, description: 'A Trino or OpenLineage event, or our own (event.schema.json). It may be gzipped.'}}}
      responses:
        '200':
          description: Done
          content: {text/plain: {schema: {type: string, pattern: ^(counted|duplicate|ignored)\n$}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/nodes/report:
    post:
      operationId: report
      tags: [daemon]
      summary: A node reports to the invalidator, and gets its cluster's hot set
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Report'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/HotSet'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/nodes/traffic:
    post:
      operationId: countTraffic
      tags: [daemon]
      summary: A node tells the invalidator what its clients read
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Traffic'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/nodes/switches:
    post:
      operationId: getNodeSwitches
      tags: [daemon]
      summary: A node says which switches it obeys, and gets the present ones
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/NodeSwitches'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/cache/load:
    post:
      operationId: loadNode
      tags: [daemon]
      summary: One node loads its share of a location
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Location'}}}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [files, bytes]
                properties:
                  files: {type: integer}
                  bytes: {type: integer}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/cache/evict:
    post:
      operationId: evictNode
      tags: [daemon]
      summary: One node drops a location
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Location'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/cache/refresh:
    post:
      operationId: refreshNode
      tags: [daemon]
      summary: One node drops the files under a location that have changed
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Location'}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/ring:
    get:
      operationId: getRing
      tags: [daemon]
      summary: The nodes of a ring, as one of them sees them
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [node, address, state, capacity_bytes, used_bytes]
                  properties:
                    node: {type: string, description: empty for an address that has never answered}
                    address: {type: string, description: where it takes S3 requests}
                    state: {type: string, enum: [up, unsettled, down]}
                    capacity_bytes: {type: integer}
                    used_bytes: {type: integer}
                    fault: {type: string}
                    disks: {type: array, items: {$ref: '#/components/schemas/Disk'}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/ring/owners:
    get:
      operationId: getOwners
      tags: [daemon]
      summary: Which nodes own each chunk of a file, the primary first
      parameters:
        - {$ref: '#/components/parameters/location'}
        - {$ref: '#/components/parameters/size'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [offset, length, owners]
                  properties:
                    offset: {type: integer}
                    length: {type: integer}
                    owners: {type: array, items: {$ref: '#/components/schemas/Member'}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/ring/load:
    post:
      operationId: loadRing
      tags: [daemon]
      summary: Every node of a ring loads its share of a location
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Location'}}}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - {$ref: '#/components/schemas/Progress'}
                  - type: object
                    description: The last line.
                    required: [end]
                    properties:
                      end: {type: boolean}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/ring/load-files:
    post:
      operationId: loadRingFiles
      tags: [daemon]
      summary: Every node of a ring loads its share of some files, whatever their table's format
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [files]
              properties:
                files:
                  type: array
                  items:
                    type: object
                    required: [location, bytes]
                    properties:
                      location: {type: string}
                      bytes: {type: integer, description: it tells the nodes which of them own a part}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - {$ref: '#/components/schemas/Progress'}
                  - type: object
                    description: The last line.
                    required: [end]
                    properties:
                      end: {type: boolean}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/ring/evict:
    post:
      operationId: evictRing
      tags: [daemon]
      summary: Every node of a ring drops a location
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Location'}}}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - {$ref: '#/components/schemas/Progress'}
                  - type: object
                    description: The last line.
                    required: [end]
                    properties:
                      end: {type: boolean}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/ring/verify:
    post:
      operationId: verifyRing
      tags: [daemon]
      summary: Every node of a ring compares its pages with the origin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                location: {type: string, description: empty for all}
      responses:
        '200':
          description: One JSON object a line
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - {$ref: '#/components/schemas/Verification'}
                  - type: object
                    description: The last line.
                    required: [end]
                    properties:
                      end: {type: boolean}
        default: {$ref: '#/components/responses/Refusal'}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    cluster: {name: cluster, in: query, description: 'one engine cluster, not all', schema: {type: string}}
    at: {name: at, in: query, description: the time to take as now, schema: {type: string, format: date-time}}
    catalog: {name: catalog, in: query, description: 'if given, it must be the process''s own', schema: {type: string}}
    database: {name: database, in: query, description: only this database, schema: {type: string}}
    table: {name: table, in: query, description: only tables of this name, schema: {type: string}}
    limit: {name: limit, in: query, description: rows in a page, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
    cursor: {name: cursor, in: query, description: the last page's next; send the same filters with it, schema: {type: string}}
    max_age_seconds: {name: max_age_seconds, in: query, description: 'take a list that was begun at most this long ago, in place of a new one', schema: {type: integer}}
    min_heat: {name: min_heat, in: query, description: as --min-heat, schema: {type: string}}
    budget: {name: budget, in: query, description: 'as --budget, such as bi=2TiB', schema: {type: array, items: {type: string}}}
    always: {name: always, in: query, description: as --always, schema: {type: array, items: {type: string}}}
    never: {name: never, in: query, description: as --never, schema: {type: array, items: {type: string}}}
    quota: {name: quota, in: query, description: as --quota, schema: {type: array, items: {type: string}}}
    remote: {name: remote, in: query, description: as --remote, schema: {type: array, items: {type: string}}}
    remote_weight: {name: remote_weight, in: query, description: as --remote-weight, schema: {type: string}}
    mode: {name: mode, in: query, description: as --mode, schema: {type: array, items: {type: string}}}
    defaults: {name: defaults, in: query, description: 'with no settings and no tagger in the process, go by the defaults and not by the last plan applied', schema: {type: boolean}}
    action: {name: action, in: query, description: only these steps; change is all but keep, schema: {type: string, enum: [tag, keep, untag, change]}}
    target: {name: target, in: query, description: 'DB.TABLE[/PARTITION]', required: true, schema: {type: string}}
    cache: {name: cache, in: query, description: one cache's name, schema: {type: string}}
    failed: {name: failed, in: query, description: only jobs with an error, schema: {type: boolean}}
    parked: {name: parked, in: query, description: only parked jobs, schema: {type: boolean}}
    name: {name: name, in: query, description: what messages call the file, schema: {type: string}}
    lake_catalog: {name: lake_catalog, in: query, description: as --lake-catalog, schema: {type: array, items: {type: string}}}
    location: {name: location, in: query, description: 'a file, such as s3://lake/a.parquet', required: true, schema: {type: string}}
    size: {name: size, in: query, description: 'the file''s; without it, the origin is asked', schema: {type: integer}}
  responses:
    Error:
      description: 'The status goes by the code: invalid 400, not_found 404, wrong_method 405, conflict 409, expired 410, too_large 413, not_served 501, unavailable 503. What is refused before it reaches
        a route (401, 403, 413, 429) is plain text.'
      content:
        application/json: {schema: {$ref: '#/components/schemas/Error'}}
        text/plain: {schema: {type: string}}
    Refusal:
      description: 4xx if the request is at fault, and 503 if it is worth repeating.
      content: {text/plain: {schema: {type: string}}}
  schemas:
    Error:
      type: object
      required: [code, error]
      properties:
        code: {type: string, enum: [invalid, not_found, wrong_method, conflict, expired, too_large, not_served, unavailable]}
        error: {type: string, description: for a person}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: the first 100 that the operation logged}
    Warning:
      type: object
      required: [message]
      properties:
        message: {type: string}
        details:
          type: array
          items:
            type: object
            required: [name, text]
            properties:
              name: {type: string}
              text: {type: string}
    Empty: {type: object, properties: {}}
    Heat:
      type: object
      required: [items, total, at, store]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Usage'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
        at: {type: string, format: date-time}
        store: {type: string, description: 'its address, without credentials'}
    Usage:
      type: object
      required: [cluster, database, table, partition, accesses, heat]
      properties:
        cluster: {type: string}
        database: {type: string}
        table: {type: string}
        partition: {type: string, description: 'Hive''s escaped name; empty for an unpartitioned table, and * for scans that name none'}
        accesses: {type: integer}
        heat: {type: number, description: accesses divided by seven}
    Tags:
      type: object
      required: [items, total, waiting, store]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Tag'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
        waiting: {type: integer, description: 'tags still to be written to the catalog, or removed from it'}
        store: {type: string}
    Tag:
      type: object
      required: [cluster, database, table, partition, expires, reason, location, pinned, removing]
      properties:
        cluster: {type: string}
        database: {type: string}
        table: {type: string}
        partition: {type: string, description: 'Hive''s escaped name; empty for an unpartitioned table, and * for scans that name none'}
        expires: {type: string, description: 'an RFC 3339 time, or never'}
        reason: {type: string}
        location: {type: string}
        pinned: {type: boolean}
        removing: {type: boolean}
    Plan:
      type: object
      description: GET /v1/plan serves the later pages, whichever route made the plan.
      required: [items, total, at, clusters]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Step'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
        at: {type: string, format: date-time}
        clusters: {type: array, items: {$ref: '#/components/schemas/ClusterPlan'}}
        cleared: {type: array, items: {$ref: '#/components/schemas/Override'}}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: the first 100 that the operation logged}
    Step:
      type: object
      required: [cluster, database, table, partition, action, bytes, expires, reason]
      properties:
        cluster: {type: string}
        database: {type: string}
        table: {type: string}
        partition: {type: string, description: 'Hive''s escaped name; empty for an unpartitioned table, and * for scans that name none'}
        action: {type: string, enum: [tag, keep, untag]}
        bytes: {type: integer, nullable: true, description: null if not known}
        expires: {type: string, description: 'an RFC 3339 time, or never'}
        reason: {type: string}
    ClusterPlan:
      type: object
      required: [cluster, mode, bytes, budget, tag, keep, untag, settings]
      properties:
        cluster: {type: string}
        mode: {type: string, enum: [observe, local, publish]}
        bytes: {type: integer}
        budget: {type: integer, nullable: true, description: null for none}
        tag: {type: integer}
        keep: {type: integer}
        untag: {type: integer}
        settings: {type: string, description: spelt as flags}
        last_settings: {type: string, description: those of the last plan applied}
    Explanation:
      type: object
      required: [items, total, stories]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Answer'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
        stories:
          type: array
          items:
            type: object
            description: The same in words, for one cluster.
            required: [cluster, headline, lines]
            properties:
              cluster: {type: string}
              headline: {type: string}
              lines:
                type: array
                items:
                  type: object
                  required: [label, text]
                  properties:
                    label: {type: string}
                    text: {type: string}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: the first 100 that the operation logged}
    Answer:
      type: object
      required: [cluster, database, table, partition, tagged, expires, action, bytes, heat, forecast, rank, cut, reason]
      properties:
        cluster: {type: string}
        database: {type: string}
        table: {type: string}
        partition: {type: string, description: 'Hive''s escaped name; empty for an unpartitioned table, and * for scans that name none'}
        tagged: {type: boolean}
        expires: {type: string, description: 'of the present tag, or empty'}
        action: {type: string, enum: [tag, keep, untag, skip]}
        bytes: {type: integer, nullable: true, description: null if not known}
        heat: {type: number}
        forecast: {type: number, description: reads in the coming day}
        rank: {type: integer, description: 0 if it did not compete}
        cut: {type: integer, description: the last rank that the budget holds}
        reason: {type: string}
        daily: {type: array, items: {type: integer}, description: 'accesses on each of 14 days, oldest first'}
    Overrides:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Override'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
    Override:
      type: object
      required: [kind, target]
      properties:
        kind: {type: string, enum: [pin, ban]}
        cluster: {type: string, description: empty for every cluster}
        target: {type: string, description: 'DB.TABLE[/PARTITION]'}
        expires: {type: string, description: 'an RFC 3339 time, or never'}
        by: {type: string}
        at: {type: string, format: date-time}
    Imported:
      type: object
      required: [pins, bans, ended]
      properties:
        pins: {type: integer}
        bans: {type: integer}
        ended: {type: integer, description: 'entries left out, since they have expired'}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: the first 100 that the operation logged}
    Jobs:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Job'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
    Job:
      type: object
      required: [cluster, cache, location, action, state, attempts, due, error]
      properties:
        cluster: {type: string}
        cache: {type: string}
        location: {type: string}
        action: {type: string, enum: [load, evict, refresh, evict+load, refresh+load]}
        state: {type: string, enum: [waiting, retrying, parked]}
        attempts: {type: integer}
        due: {type: string, format: date-time}
        error: {type: string}
    Retried:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Job'}, description: 'the first of them, as they were'}
        total: {type: integer}
    Nodes:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Node'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
    Node:
      type: object
      required: [node, address, kind, cluster, ring, url, state, used_bytes, capacity_bytes, fault]
      properties:
        node: {type: string, description: empty for an address that has never answered}
        address: {type: string, description: where it takes S3 requests}
        kind: {type: string, enum: [node, alluxio]}
        cluster: {type: string, description: empty if it serves every cluster}
        ring: {type: string}
        url: {type: string, description: its admin address}
        state: {type: string, enum: [up, unsettled, down]}
        used_bytes: {type: integer, nullable: true, description: null if not known}
        capacity_bytes: {type: integer, nullable: true, description: null if not known}
        fault: {type: string}
        seen: {type: string, format: date-time, description: 'its last report, to within 15 s'}
        disks: {type: array, items: {$ref: '#/components/schemas/Disk'}}
    Disk:
      type: object
      required: [path, state, capacity_bytes, used_bytes]
      properties:
        path: {type: string}
        state: {type: string, enum: [healthy, full, failed]}
        capacity_bytes: {type: integer}
        used_bytes: {type: integer}
        fault: {type: string}
    Progress:
      type: object
      description: One node's work so far.
      required: [node, address, files, bytes, done]
      properties:
        node: {type: string, description: empty for an address that has never answered}
        address: {type: string, description: where it takes S3 requests}
        files: {type: integer}
        bytes: {type: integer, description: loaded or evicted so far}
        done: {type: boolean}
        fault: {type: string}
    Verification:
      type: object
      description: One node's comparison so far.
      required: [node, address, held, files, bytes, changed_files, differing_pages, damaged_pages, unread_files, done]
      properties:
        node: {type: string, description: empty for an address that has never answered}
        address: {type: string, description: where it takes S3 requests}
        held: {type: integer, description: bytes to compare}
        files: {type: integer}
        bytes: {type: integer}
        changed_files: {type: integer, description: 'replaced in the origin, which is no fault'}
        differing_pages: {type: integer, description: unlike the origin under the same version}
        differing: {type: array, items: {type: string}, description: the first few of those files}
        damaged_pages: {type: integer}
        unread_files: {type: integer}
        done: {type: boolean}
        fault: {type: string}
    Switches:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Switch'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
    Coordinator:
      type: object
      required: [cluster, url, engine, version, healthy, draining, problem, running, queued, workers, load]
      properties:
        cluster: {type: string}
        url: {type: string}
        engine: {type: string, description: 'Trino or Presto, or empty until it has answered'}
        version: {type: string}
        healthy: {type: boolean}
        draining: {type: boolean}
        problem: {type: string, description: 'why it is not healthy, or does not tell its load'}
        running: {type: integer}
        queued: {type: integer}
        workers: {type: integer}
        load: {type: integer, description: 'running and queued queries, with those that this gateway has begun and ended since it told'}
    Coordinators:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Coordinator'}}
        total: {type: integer}
    Choice:
      type: object
      required: [cluster, coordinator, by, reason, basis, candidates]
      properties:
        cluster: {type: string, description: empty if none can take the query}
        coordinator: {type: string}
        by: {type: string, description: 'rule, data, load, transaction, or query for one that kills another'}
        reason: {type: string}
        basis: {type: array, items: {type: string}, description: 'what the estimate counted, a line for each table and view'}
        candidates:
          type: array
          items:
            type: object
            required: [cluster, coordinator, remote_bytes, load, cost, excluded]
            properties:
              cluster: {type: string}
              coordinator: {type: string}
              remote_bytes: {type: integer, nullable: true, description: null without an estimate}
              load: {type: integer}
              cost: {type: integer, description: 'the remote bytes, and the load counted as bytes; without an estimate, the load'}
              excluded: {type: string, description: why it was not weighed}
    Block:
      type: object
      required: [fingerprint, guard, enforced, user, personal, query_id, reason, shape, since, until]
      properties:
        fingerprint: {type: string}
        guard: {type: string, enum: [memory, scan, slow], description: 'slow tags the query, and the others refuse it'}
        enforced: {type: boolean, description: false while its guard is off or log-only}
        user: {type: string, description: who ran the query that caused it}
        personal: {type: boolean, description: it holds for that user alone}
        query_id: {type: string}
        reason: {type: string}
        shape: {type: string, description: 'the start of the query, without its literals and comments'}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
    Blocks:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Block'}}
        total: {type: integer}
        next: {type: string}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: the first 100 that the operation logged}
    Switch:
      type: object
      required: [kind, cluster, table, state, by, waiting]
      properties:
        kind: {type: string, enum: [bypass, pause, leave]}
        cluster: {type: string, description: empty for every cluster}
        table: {type: string, description: 'DB.TABLE, or empty for every table'}
        state: {type: string, enum: ['on', 'off']}
        by: {type: string}
        at: {type: string, format: date-time}
        waiting: {type: array, items: {type: string}, description: the nodes that have not said that they obey}
        detail: {type: string}
    Turned:
      type: object
      required: [kind, cluster, table, state, by, waiting, changed]
      properties:
        kind: {type: string, enum: [bypass, pause, leave]}
        cluster: {type: string, description: empty for every cluster}
        table: {type: string, description: 'DB.TABLE, or empty for every table'}
        state: {type: string, enum: ['on', 'off']}
        by: {type: string}
        at: {type: string, format: date-time}
        waiting: {type: array, items: {type: string}, description: the nodes that have not said that they obey}
        detail: {type: string}
        changed: {type: boolean, description: false if it was so already}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: the first 100 that the operation logged}
    Footprint:
      type: object
      required: [cluster, tags, bytes, unsized, own_caches, shared_caches, evictions, pins]
      properties:
        cluster: {type: string}
        tags: {type: integer}
        bytes: {type: integer, description: of the tagged partitions}
        unsized: {type: integer, description: tags left out of bytes}
        own_caches: {type: integer}
        shared_caches: {type: integer}
        evictions: {type: integer, description: still owed by those caches}
        pins: {type: integer}
        warnings: {type: array, items: {$ref: '#/components/schemas/Warning'}, description: the first 100 that the operation logged}
    Stages:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Stage'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
    Stage:
      type: object
      required: [stage, state, backlog, lag_seconds, detail]
      properties:
        stage: {type: string, enum: [events, kafka, tagger, catalog, writes, reconciliation, jobs]}
        state: {type: string, enum: [ok, warning, idle]}
        backlog: {type: integer, nullable: true, description: 'events, tags or jobs still to be dealt with'}
        lag_seconds: {type: integer, nullable: true, description: null if not known}
        detail: {type: string}
    Status:
      type: object
      required: [stages, nodes, jobs, switches]
      properties:
        stages: {type: array, items: {$ref: '#/components/schemas/Stage'}}
        nodes:
          type: object
          required: [up, unsettled, down, faulty_disks, used_bytes, capacity_bytes]
          properties:
            up: {type: integer}
            unsettled: {type: integer}
            down: {type: integer}
            faulty_disks: {type: integer}
            used_bytes: {type: integer}
            capacity_bytes: {type: integer}
        jobs:
          type: object
          required: [waiting, retrying, parked]
          properties:
            waiting: {type: integer}
            retrying: {type: integer}
            parked: {type: integer}
        switches: {type: array, items: {$ref: '#/components/schemas/Switch'}}
    Findings:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
    Finding:
      type: object
      required: [check, state, detail, remedy]
      properties:
        check: {type: string}
        state: {type: string, enum: [ok, warning, failed]}
        detail: {type: string}
        remedy: {type: string}
    Tally:
      type: object
      required: [counted, duplicate, ignored, rejected]
      properties:
        counted: {type: integer}
        duplicate: {type: integer}
        ignored: {type: integer}
        rejected: {type: integer}
    RejectedEvents:
      type: object
      required: [items, total]
      properties:
        items:
          type: array
          items:
            type: object
            required: [id, time, bytes, source, reason]
            properties:
              id: {type: integer}
              time: {type: string, format: date-time}
              bytes: {type: integer, nullable: true, description: null if not known}
              source: {type: string}
              reason: {type: string}
        total: {type: integer, description: 'rows in the whole list, as filtered'}
        next: {type: string, description: the next page's cursor; absent on the last page}
    Selection:
      type: object
      required: [files, live, live_bytes, ruled_out, unlisted_partitions]
      properties:
        files:
          type: array
          items:
            type: object
            required: [path, bytes, kind]
            properties:
              path: {type: string}
              bytes: {type: integer}
              kind: {type: string, enum: [base, log]}
        live: {type: integer, description: the files that were listed}
        live_bytes: {type: integer}
        ruled_out:
          type: object
          description: Each file counts for the first index that ruled it out.
          required: [partitions, metadata_table, footers, record_keys, bloom_filters]
          properties:
            partitions: {type: integer}
            metadata_table: {type: integer}
            footers: {type: integer}
            record_keys: {type: integer}
            bloom_filters: {type: integer}
        unlisted_partitions: {type: integer, description: 'ruled out by their names in the catalog, so their files are counted nowhere'}
        notes: {type: array, items: {type: string}, description: what could not be used}
        text: {type: string, description: the answer as the engine takes it}
    RejectedBody:
      type: object
      required: [body, whole]
      properties:
        body: {type: string, format: byte}
        whole: {type: boolean, description: false if the event was longer than what was kept}
    Location:
      type: object
      required: [location]
      properties:
        location: {type: string, description: 'such as s3://lake/sales.db/orders'}
    Member:
      type: object
      required: [node, address]
      properties:
        node: {type: string, description: empty for an address that has never answered}
        address: {type: string, description: where it takes S3 requests}
    Report:
      type: object
      required: [node, boot, url]
      properties:
        node: {type: string}
        boot: {type: string, description: new at every start}
        cluster: {type: string}
        ring: {type: string}
        url: {type: string, description: its admin address}
        endpoint: {type: string, description: its S3 address}
        mounts:
          type: array
          items:
            type: object
            required: [origin, address]
            properties:
              origin: {type: string}
              address: {type: string}
          nullable: true
        admits_all: {type: boolean}
        capacity_bytes: {type: integer}
        used_bytes: {type: integer}
        hot_set_version: {type: string}
    HotSet:
      type: object
      required: [version]
      properties:
        version: {type: string, description: 'if it is the reported one, the rest is left out'}
        locations:
          type: array
          items:
            type: object
            required: [location]
            properties:
              location: {type: string}
              column_set: {type: integer, description: counts column_sets from 1}
              as_read: {type: boolean}
              quota: {type: integer, description: counts quotas from 1}
        column_sets: {type: array, items: {type: array, items: {type: string}}}
        quotas:
          type: array
          items:
            type: object
            required: [bytes]
            properties:
              bytes: {type: integer}
              whole: {type: boolean}
    Traffic:
      type: object
      required: [boot, sequence]
      properties:
        boot: {type: string}
        sequence: {type: integer, description: counts from 1; a repeat counts once}
        cluster: {type: string}
        folders:
          type: array
          items:
            type: object
            required: [location]
            properties:
              location: {type: string}
              listings: {type: integer}
              bytes: {type: integer}
          nullable: true
        totals:
          type: object
          required: [hits, misses, bypasses, served_bytes, fetched_bytes]
          properties:
            hits: {type: integer}
            misses: {type: integer}
            bypasses: {type: integer}
            served_bytes: {type: integer}
            fetched_bytes: {type: integer}
    Receipt:
      type: object
      required: [node]
      properties:
        node: {type: string}
        cluster: {type: string}
        revision: {type: integer, description: of the switches that it obeys}
    NodeSwitches:
      type: object
      required: [revision]
      properties:
        revision: {type: integer}
        bypass_all: {type: boolean}
        bypassed: {type: array, items: {type: string}}
        left: {type: boolean}
