;; Waves of four short-lived worker threads take jobs from a shared queue.
;; A job adds to a shared persistent search tree and hands back a list that
;; the main thread keeps for a while.
(use-modules (ice-9 threads) (srfi srfi-1))

(define percent (string->number (or (getenv "WORKLOAD_PERCENT") "100")))
(define (scaled n) (max 1 (quotient (* n percent) 100)))

(define (step s) (logand (+ (* s 69069) 1) #xffffffff))

(define (insert t key value)
  (if t
      (let ((k (vector-ref t 0)) (v (vector-ref t 1)) (l (vector-ref t 2)) (r (vector-ref t 3)))
        (cond ((< key k) (vector k v (insert l key value) r))
              ((> key k) (vector k v l (insert r key value)))
              (else (vector k (cons value v) l r))))
      (vector key (list value) #f #f)))

(define (grow t seed n)
  (if (zero? n)
      t
      (grow (insert t (ash seed -12) (* 0.5 (logand seed 1023))) (step seed) (- n 1))))

(define (range t lo hi acc)
  (if t
      (let* ((k (vector-ref t 0))
             (acc (if (< k hi) (range (vector-ref t 3) lo hi acc) acc))
             (acc (if (<= lo k hi) (acons (number->string k) (apply + (vector-ref t 1)) acc) acc)))
        (if (> k lo) (range (vector-ref t 2) lo hi acc) acc))
      acc))

(define base (grow #f 1 (scaled 60000)))
(define (job n)
  (let ((lo (* 1000 (modulo (* n 37) 1000))))
    (range (grow base (+ n 2) (scaled 2000)) lo (+ lo 20000) '())))

(define lock (make-mutex))
(define queue '())
(define (take-job!)
  (with-mutex lock
    (and (pair? queue) (let ((n (car queue))) (set! queue (cdr queue)) n))))
(define (worker)
  (let loop ((done '()))
    (let ((n (take-job!)))
      (if n (loop (cons (job n) done)) done))))

(define (weight rows)
  (fold (lambda (row sum) (+ sum (string-length (car row)) (inexact->exact (* 2 (cdr row))))) 0 rows))

(let loop ((wave 0) (previous '()) (sum 0))
  (let ((sum (fold + sum (map weight previous))))
    (if (= wave 8)
        (simple-format #t "checksum ~a~%" sum)
        (begin
          (set! queue (iota 40 (* wave 40)))
          (let ((results (append-map join-thread
                                     (list-tabulate 4 (lambda (_) (call-with-new-thread worker))))))
            (loop (+ wave 1) results (+ sum (length previous))))))))
