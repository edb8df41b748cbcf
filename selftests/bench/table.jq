def pad($width): . + " " * ($width - length + 2);

([{where: "", measure: "Measure", figure: "Figure (calls in \(.unit))", target: "Target", met: null}] + .rows)
| map([.where, .measure, .figure, .target, if .met == null then "" elif .met then "met" else "MISSED" end])
| (transpose | map(map(length) | max)) as $widths
| .[] | [to_entries[] | .key as $column | .value | pad($widths[$column])] | add | sub(" +$"; "")
