version: "2"

linters:
  default: none
  enable:
    - depguard
    - errcheck
    - errorlint
    - forbidigo
    - gocritic
    - revive
    - staticcheck
    - unused

  # depguard and forbidigo enforce the import rules of docs/architecture.md, which numbers them.
  settings:
    depguard:
      rules:
        1-decisions-are-pure:
          # The simulator needs a seeded generator and somewhere to print. forbidigo still checks it.
          files: ["**/internal/decide/**", "!**/internal/decide/simtest/**"]
          list-mode: strict
          # Without its $, a name stands for all packages below it too.
          allow:
            - github.com/sealyard/sealyard/internal/decide/
            - github.com/sealyard/sealyard/internal/oneline$
            - github.com/sealyard/sealyard/internal/units$
            - github.com/sealyard/sealyard/storiface$
            - github.com/filecoin-project/go-commp-utils/v2$
            - github.com/filecoin-project/go-fil-commcid$
            - github.com/filecoin-project/go-state-types/abi$
            - github.com/google/uuid$
            - github.com/ipfs/go-cid$
            - bytes$
            - cmp$
            - container/
            - encoding/binary$
            - encoding/hex$
            - errors$
            - fmt$
            - iter$
            - maps$
            - math$
            - math/bits$
            - reflect$
            - slices$
            - sort$
            - strconv$
            - strings$
            - time$
            - unicode
            - unique$
        2-hosts-do-not-know-the-miner:
          files: ["**/internal/host/**", "**/internal/proof/**", "${base-path}/worker/**"]
          deny:
            - pkg: github.com/sealyard/sealyard/internal/miner
              desc: a worker runs this code too
        4-one-importer-of-the-ffi:
          files: ["$all", "!**/internal/proof/ffi/**"]
          deny:
            - pkg: github.com/filecoin-project/filecoin-ffi
              desc: go through proof/ffi
        4-one-importer-of-nvml:
          files: ["$all", "!**/internal/host/hardware/**"]
          deny:
            - pkg: github.com/NVIDIA/go-nvml
              desc: go through host/hardware
        4-one-importer-of-sql:
          files: ["$all", "!**/internal/miner/db/**"]
          deny:
            - { pkg: database/sql, desc: go through miner/db }
            - { pkg: github.com/huandu/go-sqlbuilder, desc: go through miner/db }
            - { pkg: github.com/jackc/pgx, desc: go through miner/db }
            - { pkg: github.com/pressly/goose, desc: go through miner/db }
            - { pkg: modernc.org/sqlite, desc: go through miner/db }
        5-tools-use-the-api:
          files: ["**/internal/tool/**"]
          deny:
            - { pkg: github.com/sealyard/sealyard/internal/miner, desc: reach a daemon through api }
            - { pkg: github.com/sealyard/sealyard/internal/rpc, desc: reach a daemon through api }
            - { pkg: github.com/sealyard/sealyard/worker, desc: reach a daemon through api }

    # These hold everywhere, until the exclusions below narrow each rule to its packages.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: "rule 1: take the time as an argument"
        - pattern: ^(uuid\.(New|NewString|NewRandom|NewUUID|NewV\d)|rand\.(Int|Uint|Float|Perm|Shuffle|N$|Read|Text).*)$
          msg: "rule 1: take IDs and random numbers from the caller"
        - pattern: ^(fmt\.(Print|Scan).*|print|println)$
          msg: "rule 1: return an effect"
        - pattern: ^(cordon\.Book|db\.Store|index\.Index|lotus\.Client|pipeline\.Pipeline|post\.Prover|tokens\.Registry|watermark\.Keeper|workers\.Fleet)$
          msg: "rule 3: declare an interface with the methods that this package calls"
        - pattern: ^(os\.(Root\.)?(Remove|RemoveAll|Rename)|(unix|syscall)\.(Rename|Unlink|Rmdir).*)$
          msg: "rule 4: only host/paths renames or deletes a sector's file"

  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [depguard, forbidigo]
        path: _test\.go$|^(internal/testkit|test|peer)/
      - linters: [forbidigo]
        text: "rule 1:"
        path-except: ^internal/decide/
      - linters: [forbidigo]
        text: "rule 3:"
        path-except: ^internal/miner/.+/
      # A name without a dot is the package's own.
      - linters: [forbidigo]
        text: '`\w+` .*rule 3:'
      # The watermark's keeper wraps the whole store, and stands in for it.
      - linters: [forbidigo]
        text: "`db.Store` .*rule 3:"
        path: ^internal/miner/watermark/
      - linters: [forbidigo]
        text: "rule 4:"
        path: ^internal/host/paths/
      # These work on the private names that host/paths hands them. docs/safety.md lists each function.
      - linters: [forbidigo]
        text: "rule 4:"
        path: ^internal/(host/transfer|proof/(emptytree|ffi|piece|sdr))/
      # These remove only what is their own: uploads, journals, locks, parameters, temporary files and the database's.
      - linters: [forbidigo]
        text: "rule 4:"
        path: ^(cmd/miner/read\.go|tools/|internal/(tool/|host/(child|journal|repo|slots)/|proof/(params|parents)/|miner/(accept|database|restore|verify|backup/\w+|pipeline/staging)\.go))

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
