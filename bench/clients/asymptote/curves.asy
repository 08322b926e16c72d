// Geometry without output files or TeX: contour lines of a sampled surface,
// then splines that are solved, transformed, cut and intersected.
import contour;

int percent = 100;
usersetting();
int scaled(int n) { return max(1, n*percent # 100); }

real height(real x, real y) { return x*y*(x - y)/4 + (x*x - 2)*(y*y - 1)/3; }
real[] levels = sequence(-8, 8)/4 + 0.03;
guide[][] lines = contour(height, (-3, -3), (3, 3), levels, max(10, scaled(90)));
int points = 0;
for (guide[] level : lines)
  for (guide g : level) points += size(g);

struct Shape {
  path outline;
  string name;
  pair[] marks;
}

int seed = 5;
int below(int n) {
  seed = (seed*48271) % 2147483647;
  return seed % n;
}

Shape[] shapes = new Shape[scaled(3000)];
int sum = 0;
for (int i = 0; i < scaled(12000); ++i) {
  guide g;
  for (int k = 0; k < 12; ++k) g = g..(50 + below(50))*dir(30k);
  Shape s;
  s.outline = shift(below(40), below(40))*rotate(below(360))*(path) (g..cycle);
  s.name = "shape" + string(i);
  path half = reverse(subpath(s.outline, 0, 6));
  for (int k = 0; k < 24; ++k) s.marks.push(point(half, k/4));
  shapes[i % shapes.length] = s;
  Shape old = shapes[below(min(i + 1, shapes.length))];
  sum = (sum*31 + length(old.name) + old.marks.length + length(old.outline)) % 1000003;
  if (i % 20 == 0) sum += intersections(old.outline, (-300, 7.3), (300, 11.7)).length;
}
write("points " + string(points) + " checksum " + string(sum));
