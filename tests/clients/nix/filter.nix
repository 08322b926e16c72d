# Nix calls a source filter on a coroutine, whose stack the collector knows only as a root range.
# This filter allocates enough to collect there, while both stacks hold the only pointers to things.
with builtins;
let
  sum = foldl' add 0;
  weigh = name: sum (map (item: stringLength item.text) (genList (i: { text = "${name}${toString i}"; }) 2000));
  keep = path: type: let name = baseNameOf path; in weigh name > 0 && match ".*[02468]" name != null;
  copy = filterSource keep (/. + getEnv "OUT" + "/source");
  held = genList (i: "held-${toString i}") 1000;
in
deepSeq held {
  copied = length (attrNames (readDir copy));
  held = hashString "md5" (seq copy (concatStringsSep "," held));
}
