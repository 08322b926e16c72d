% A page for piano and voice. LilyPond keeps its C++ objects alive through Guile's mark
% functions.
\version "2.24.0"
\header { title = "Study" tagline = ##f }

theme = \relative c'' { c8(\p\< d e f) g4-. e-> | \tuplet 3/2 { a8\f g f } e16 d c b c2\> ~ | c4\! r <e g>2 | }
bass = \relative c { c8[ g' e g] c,4 <e g> | f8 a g g, c2 | c16 d e f g f e d c2 | }
keys = #(define-music-function (music) (ly:music?)
          #{ { $music \transpose c d $music \transpose c f $music \transpose c bes, $music } #})

\score {
  <<
    \new Staff \keys \theme \addlyrics { \repeat unfold 16 { la -- la lu } }
    \new PianoStaff << \new Staff \keys \transpose c g, \theme \new Staff { \clef bass \keys \bass } >>
  >>
}
