-- Groebner bases, resolutions and a decomposition, with results kept in a table meanwhile.
cyclic = R -> (
    n := numgens R;
    ideal append(
        for d from 1 to n - 1 list sum(n, i -> product(d, j -> R_((i + j) % n))),
        product gens R - 1));

kept = new MutableHashTable;
for n from 3 to 6 do (
    I := cyclic(ZZ/32003[x_1..x_n]);
    kept#n = gens gb I;
    print(n, dim I, degree I, numcols kept#n));

for n from 4 to 7 do (
    R := QQ[y_0..y_n];
    print betti res minors(2, matrix table(2, n, (i, j) -> R_(i + j))));

print(#minimalPrimes cyclic(QQ[a..d]));
print(sum(20000, i -> #toString(i^20 / (i + 1))));
print apply(sort keys kept, n -> #toString kept#n);
