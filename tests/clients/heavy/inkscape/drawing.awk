# Writes an SVG of gradients, curves, groups and clones.
function below(n) { seed = (seed * 48271) % 2147483647; return seed % n }
function point() { return below(100) "," below(100) }
BEGIN {
  seed = 11
  print "<svg xmlns='http://www.w3.org/2000/svg' xmlns:xlink='http://www.w3.org/1999/xlink'"
  print " width='800' height='800'>"
  for (group = 0; group < 150; group++) {
    printf "<linearGradient id='paint%d'><stop stop-color='#%06x'/>", group, below(16777216)
    printf "<stop offset='1' stop-color='#%06x'/></linearGradient>\n", below(16777216)
    printf "<g id='group%d' transform='translate(%d %d)'>\n", group, below(700), below(700)
    for (shape = 0; shape < 10; shape++) {
      printf "<path fill='url(#paint%d)' stroke='black' d='M%s", group, point()
      for (curve = 0; curve < 4; curve++) printf " C%s %s %s", point(), point(), point()
      printf "z'/><circle r='%d' cx='%d' opacity='0.5'/>\n", 1 + below(9), below(100)
    }
    printf "</g><use xlink:href='#group%d' x='%d'/>\n", below(group + 1), below(50)
  }
  print "</svg>"
}
