;; Guardians hand back each dead object once, intact, and never a live one: with two guardians on
;; one object, with cycles, and when an object is guarded again after it came back.
(use-modules (srfi srfi-1))

(define count 3000)
(define (make-item id)
  (let ((item (vector id (number->string id) #f)))
    (vector-set! item 2 (list item))
    item))
(define (id-of item) (vector-ref item 0))
(define (intact? item)
  (and (equal? (vector-ref item 1) (number->string (id-of item)))
       (eq? (car (vector-ref item 2)) item)))

(define (drain guardian)
  (let loop ((items '()))
    (let ((item (guardian)))
      (if item (loop (cons item items)) items))))

;; Finalizers run on another thread, and a conservative collector may keep a few objects.
(define (collect-from guardian wanted)
  (let loop ((items '()) (tries 0))
    (if (or (>= (length items) (* 0.95 wanted)) (= tries 500))
        items
        (begin (gc) (usleep 10000) (loop (append (drain guardian) items) (+ tries 1))))))

(define (report label items wanted)
  (simple-format #t "~a: most ~a, once ~a, intact ~a, dead ~a~%" label
                 (>= (length items) (* 0.95 wanted))
                 (= (length items) (length (delete-duplicates (map id-of items) =)))
                 (every intact? items)
                 (every (compose odd? id-of) items)))

(define one (make-guardian))
(define other (make-guardian))
(define held
  (filter-map (lambda (id)
                (let ((item (make-item id)))
                  (one item)
                  (other item)
                  (and (even? id) item)))
              (iota count)))

(define again (make-guardian))
(define (guard-again)
  (let ((items (collect-from one (/ count 2))))
    (report "first guardian" items (/ count 2))
    (report "second guardian" (collect-from other (/ count 2)) (/ count 2))
    (for-each again items)
    (let ((guarded (length items)))
      ;; A stale pointer to one cell of the list must not keep the rest.
      (pair-for-each (lambda (cell) (set-car! cell #f)) items)
      guarded)))
(let ((guarded (guard-again)))
  (simple-format #t "guarded again: intact ~a~%"
                 (let ((items (collect-from again (/ guarded 2))))
                   (and (pair? items) (every intact? items)))))
(simple-format #t "held: intact ~a~%" (every intact? held))
