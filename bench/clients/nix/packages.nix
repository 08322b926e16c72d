# A package set in the usual style: a lazy fixed point, overlays, overridable
# packages and dependency closures, evaluated for several configurations.
# Needs no store and no network.
with builtins;
let
  percent = let text = getEnv "WORKLOAD_PERCENT"; in if text == "" then 100 else fromJSON text;
  size = 30 * percent;
  mod = a: b: a - (a / b) * b;
  nameOf = i: "pkg-${toString i}";
  fix = f: let self = f self; in self;
  extend = f: overlay: self: let super = f self; in super // overlay self super;
  overridable = f: args: f args // { override = more: overridable f (args // more); };

  package = { name, version, deps, flags, system }: rec {
    inherit name version deps;
    label = "${name}-${version}";
    env = listToAttrs (map (f: { name = "WITH_${f}"; value = "--enable-${f}=${system}"; }) flags);
    script = concatStringsSep "\n"
      (map (d: "export PATH=/store/${d.id}-${d.label}/bin:$PATH") deps ++ attrValues env);
    id = substring 0 16 (hashString "md5" script);
    meta = { platforms = [ system ]; depth = 1 + foldl' (m: d: if d.meta.depth > m then d.meta.depth else m) 0 deps; };
  };

  base = system: self: listToAttrs (genList (i: {
    name = nameOf i;
    value = overridable package {
      inherit system;
      name = nameOf i;
      version = "${toString (mod i 7)}.${toString (mod i 13)}";
      flags = genList (f: "feature${toString (mod (i * 7 + f * 3) 40)}") (2 + mod i 6);
      deps = if i < 4 then [ ] else genList (d: self.${nameOf (mod (i * 7919 + d * 104729) (i / 2))}) (1 + mod i 5);
    };
  }) size);

  overlay = n: self: super: listToAttrs (genList (k:
    let name = nameOf (mod (k * 31 + n * 17) size);
    in { inherit name; value = super.${name}.override { version = "${super.${name}.version}p${toString n}"; }; }) (size / 20));

  closure = p: genericClosure {
    startSet = [ { key = p.name; inherit p; } ];
    operator = x: map (d: { key = d.name; p = d; }) x.p.deps;
  };

  sets = genList (s: fix (foldl' extend (base "system${toString s}") (genList (n: overlay (n + s)) 6))) 10;
  report = set: hashString "md5" (concatStringsSep "," (map
    (p: "${p.id}:${toString p.meta.depth}:${toString (length (filter (x: x.p.meta.depth > 2) (closure p)))}")
    (attrValues set)));
in
hashString "md5" (concatStringsSep "" (map report sets) + toString (length sets))
