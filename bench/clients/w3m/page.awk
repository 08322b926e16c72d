# Writes a long HTML report with links, lists and nested tables.
function below(n) { seed = (seed * 48271) % 2147483647; return seed % n }
function words(n,    text, k) {
  for (text = ""; n > 0; n--) {
    for (k = 1 + below(3); k > 0; k--) text = text part[1 + below(12)]
    text = text " "
  }
  return text
}
BEGIN {
  seed = 3
  sections = 15 * (ENVIRON["WORKLOAD_PERCENT"] == "" ? 100 : ENVIRON["WORKLOAD_PERCENT"])
  split("ka lo mi ren tu vas or ney shi bel dra po", part, " ")
  print "<html><head><title>Report</title></head><body>"
  for (s = 0; s < sections; s++) {
    printf "<h2 id=\"s%d\">%s</h2>\n<p>", s, words(4)
    for (i = 0; i < 4; i++) {
      printf "%s", words(20)
      printf "<a href=\"#s%d\">", below(sections)
      printf "%s</a> &amp; ", words(2)
      printf "<b>%s</b>\n", words(3)
    }
    print "</p><ul>"
    for (i = 0; i < 4; i++) printf "<li><em>%s</em></li>\n", words(8)
    print "</ul><table border=\"1\">"
    for (r = 0; r < 6; r++) {
      printf "<tr>"
      for (c = 0; c < 4; c++) printf "<td>%s</td>", words(1 + below(6))
      printf "<td><table><tr><td>%d</td></tr>", below(1000)
      printf "<tr><td>%s</td></tr></table></td></tr>\n", words(2)
    }
    print "</table>"
  }
  print "</body></html>"
}
