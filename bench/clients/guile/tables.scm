;; A session store: string keys in hash tables, interned symbols, weak-key
;; and weak-value side tables, and a guardian for closed sessions.  The
;; output does not depend on when collections happen.
(use-modules (srfi srfi-1) (srfi srfi-9))

(define percent (string->number (or (getenv "WORKLOAD_PERCENT") "100")))
(define (scaled n) (max 1 (quotient (* n percent) 100)))

(define users (scaled 6000))
(define logins (scaled 30000))
(define seed 777)
(define (below n)
  (set! seed (logand (+ (* seed 69069) 1) #xffffffff))
  (modulo (ash seed -8) n))

(define-record-type <session> (make-session id words open?) session?
  (id session-id) (words session-words) (open? session-open? set-session-open!))

(define sessions (make-hash-table))
(define counts (make-hash-table))
(define notes (make-weak-key-hash-table))
(define by-id (make-weak-value-hash-table))
(define guardian (make-guardian))
(define guarded-closed 0)
(define returned 0)
(define errors 0)
(define sum 0)
(define (mix! n) (set! sum (modulo (+ (* sum 31) n) 1000000007)))
(define (check! ok) (unless ok (set! errors (+ errors 1))))
(define (guarded? id) (zero? (modulo id 4)))

(define (drain!)
  (let ((s (guardian)))
    (when s
      (check! (and (not (session-open? s)) (every string? (session-words s))))
      (set! returned (+ returned 1))
      (drain!))))

(define (close! s)
  (check! (eq? (hashv-ref by-id (session-id s)) s))
  (mix! (string-length (symbol->string (hashq-ref notes s))))
  (mix! (string-length (string-join (session-words s) "/")))
  (when (guarded? (session-id s)) (set! guarded-closed (+ guarded-closed 1)))
  (set-session-open! s #f))

(do ((id 0 (+ id 1))) ((= id logins))
  (let* ((user (string-append "user-" (number->string (below users) 16)))
         (line (string-join (list-tabulate 6 (lambda (_) (number->string (below 30000) 36))) " "))
         (s (make-session id (string-split (string-upcase line) #\space) #t))
         (old (hash-ref sessions user)))
    (when old (close! old))
    (hash-set! sessions user s)
    (hashv-set! by-id id s)
    (hashq-set! notes s (string->symbol (string-append user ":" (car (session-words s)))))
    (when (guarded? id) (guardian s))
    (for-each (lambda (w) (hash-set! counts w (+ 1 (hash-ref counts w 0)))) (session-words s))
    (when (zero? (modulo id 1000)) (drain!))))

(gc)
(gc)
(drain!)
(for-each (lambda (p) (mix! (cdr p)))
          (sort (hash-map->list cons counts) (lambda (a b) (string<? (car a) (car b)))))
(let ((weak-left (hash-fold (lambda (id s n) (+ n 1)) 0 by-id)))
  (simple-format #t "open ~a errors ~a guardian-ran ~a weak-cleared ~a checksum ~a~%"
                 (hash-count (const #t) sessions) errors
                 (<= (quotient guarded-closed 2) returned guarded-closed)
                 (< weak-left (quotient logins 2)) sum))
