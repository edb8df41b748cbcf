# Adds `rows`: each measure, with its figure and whether that meets its target.

def whole: round | tostring;
def places($n): pow(10; $n) as $scale | . * $scale | round / $scale + 0 | tostring;
def added($arm): .[$arm] - .none;
def mib: . / 1048576;

# What empty programs on the same hooks add, or for an agent those of note.bpf.c; with so many records only hashed and written.
def least($arm; $records):
  select(.floor and $arm != "run")
  | added(if $arm == "agbpf" and .noting then "noting" elif $arm == "beside-run" then "floor-beside-run" else "floor" end)
    + $records * (.record // 0);

def row($measure; $figure; $target; $met): {$measure, $figure, $target, $met};

def against($measure; $peer; $most):
  select(.agbpf and .[$peer]) | (added("agbpf") / added($peer)) as $ratio
  | row($measure;
        "+\(added("agbpf") | whole) on \(.none | whole): \($ratio | places(2)) x \($peer)"
          + " (landlock +\(.landlock - .none | whole), apparmor +\((.apparmor // .none) - .none | whole))"
          + ((least("agbpf"; 0) | "; floor +\(whole)") // "");
        "\($most) x \($peer)"; $ratio <= $most);

def share($measure; $base; $arm; $most; $records):
  select(.[$arm] and .[$base]) | .[$base] as $whole | (100 * (.[$arm] - $whole) / $whole) as $percent
  | row($measure; "\($percent | places(2))% (\(.[$arm] - $whole | whole) on \($whole | whole))"
          + ((least($arm; $records) | "; floor \(100 * . / $whole | places(2))%") // "");
        "\($most)%"; ($percent * 10 | round) <= $most * 10);
def share($measure; $base; $arm; $most): share($measure; $base; $arm; $most; 0);

def size($measure; $most): select(.) | row($measure; "\(mib | places(2)) MiB"; "\($most) MiB"; mib <= $most);

def beside_plain($measure; $arm):
  select(.[$arm] and .agbpf) | (added($arm) / added("agbpf")) as $ratio
  | row($measure; "+\(added($arm) | whole): \($ratio | places(2)) x plain"; "1.25 x plain"; $ratio <= 1.25);

def compiling_growth: select(."compile-1000") | ."compile-10000".took / ."compile-1000".took;

def kernel_rows($kernel; $unit):
  (.open | against("open+close, folder seen before"; "landlock"; if $kernel | test("^6\\.1(\\.|$)") then 0.75 else 0.42 end),
    beside_plain("the same, with artifacts sealed"; "sealed"), beside_plain("the same, in a sandbox"; "nested")),
  (."open-new" | against("the same, a name not seen before"; "apparmor"; 1.2)),
  (."open-shared" | against("the same, 8 agents and policies"; "landlock"; 1)),
  (."open-renames" | against("the same, a rename every 100"; "landlock"; 1)),
  (."open-first" | against("first open in a folder"; "apparmor"; 1.2)),
  (."open-cold" | against("the same, its parent new too"; "apparmor"; 1.2),
    beside_plain("the same, with artifacts sealed"; "sealed"), beside_plain("the same, in a sandbox"; "nested")),
  (.open | share("outsider: open+close"; "none"; "outside"; 3)),
  (.exec | share("outsider: fork+exec+exit"; "none"; "outside"; 5)),
  (.connect | share("outsider: connect+close"; "none"; "beside-run"; 5), share("the same, beside attach"; "none"; "outside"; 5)),
  (.send | share("outsider: UDP send"; "none"; "beside-run"; 3), share("the same, beside attach"; "none"; "outside"; 3)),
  (.transfer | share("outsider: a MiB over TCP"; "none"; "outside"; 5)),
  (."read-write" | share("outsider: read+write"; "none"; "outside"; 0)),
  (.patterns | share("10 to 10,000 patterns"; "few"; "many"; 5)),
  (.agents | share("1 to 1,000 agents"; "few"; "many"; 5)),
  (.depth | share("cgroup depth 1 to 8"; "few"; "many"; 5)),
  (.exec | share("fork+exec+exit, command rules"; "none"; "agbpf"; 2.5; 1)),
  (.connect | share("TCP connect+close, one address"; "none"; "agbpf"; 10), share("the same, under run"; "none"; "run"; 10)),
  (."connect-distinct" | share("the same, with a record each"; "none"; "agbpf"; 25; 1)),
  (.lookup | share("getaddrinfo, A and AAAA"; "none"; "agbpf"; 10)),
  (.transfer | share("a MiB over TCP, by name"; "none"; "agbpf"; 3)),
  (.tree | share("unpack and delete 30,000 files, each"; "none"; "agbpf"; 5; 2), against("the same"; "apparmor"; 1)),
  (.make | share("make of a C project"; "none"; "agbpf"; 1.5)),
  (."git-status" | share("git status, 10,000 files"; "none"; "agbpf"; 3)),
  (compiling_growth | row("compiling 10,000 patterns, against 1,000"; "\(places(1)) x"; "11 x"; . <= 11)),
  (.load | select(.) | (if $kernel | test("^6\\.1(\\.|$)") then 4.2 else 9.7 end) as $most
    | row("first load and attach"; "\(.agbpf / 1e9 | places(1)) billion; floor \((.floor // 0) / 1e9 | places(1))";
          "\($most) billion instructions";
          if $unit == "instructions" then .agbpf <= $most * 1e9 else null end)),
  (.run | select(.) | row("agbpf run -- true";
      "\(.again / 1e6 | places(1)) million (\(.first / 1e6 | places(1)) with a new policy)";
      "50 million instructions"; if $unit == "instructions" then .again <= 50e6 else null end)),
  (.memory.daemon | size("idle daemon, RSS"; 8)),
  (.memory.anonymous | select(.) | row("of that, its own pages"; "\(mib | places(2)) MiB"; "none set"; null)),
  (.memory.kernel | size("kernel memory, one agent"; 12)),
  (.memory.floor | select(.) | row("its floor"; "\(mib | places(2)) MiB"; "none set"; null)),
  (.memory.further | size("each further agent and policy"; 0.25));

def userspace_rows:
  (.record | (100 * .per_second / .sha256_per_second) as $percent
    | row("event to chained record on disk";
          "\($percent | whole)% of SHA-256 alone (\(.per_second | whole) a second, \(.bytes | whole) bytes each)";
          "15% or more"; $percent >= 15)),
  (.verify | (100 * .openssl / .agbpf) as $percent
    | row("log verify of 1 GiB"; "\($percent | whole)% of openssl dgst (\(.agbpf | places(2)) s)";
          "40% or more"; $percent >= 40)),
  (."verify-memory".agbpf | size("its memory"; 32)),
  (."compile-10000".took / 1e9 | row("compiling 10,000 patterns"; "\(places(3)) s"; "1 s"; . < 1)),
  (compiling_growth | row("the same, against 1,000"; "\(places(1)) x"; "none set"; null)),
  (."compile-10000".bytes | size("their tables"; 32)),
  ((["a small MCP call to the everything server", ."gate-everything"], ["the same, to a server that does nothing", ."gate-least"]) as [$name, $took]
    | ($took.agbpf / $took.cat) as $times
    | row($name; "\($times | places(2)) x cat (\($took.agbpf | whole) against \($took.cat | whole) us; floor \($took.floor | whole))"; "1.5 x"; $times <= 1.5)),
  (.redaction | row("redaction: misses"; "\(.missed) of \(.sensitive)"; "none set"; null),
      row("redaction: false alarms"; "\(.false_alarms) of \(.harmless)"; "none set"; null),
      row("redaction: lines of Python's library"; "\(.code_masked) of \(.code_lines)"; "none set"; null));

.unit as $unit
| .rows = [(.kernels | to_entries[] | .key as $where | .value | kernel_rows($where; $unit) | {$where} + .),
           (.userspace | select(length > 0) | userspace_rows | {where: "host"} + .)]
