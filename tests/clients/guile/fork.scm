;; After primitive-fork, parent and child each rewrite the same old objects and collect. Neither
;; may lose an object, or see what the other wrote.
(use-modules (srfi srfi-1))

(define size 5000)
(define table (make-vector size #f))
(define (entry tag i) (list tag i (number->string i)))

(define (rewrite! tag)
  (do ((pass 0 (+ pass 1))) ((= pass 2))
    (do ((i 0 (+ i 1))) ((= i size))
      (vector-set! table i (entry tag i))
      (make-list 10 i)))
  (do ((i 0 (+ i 1))) ((= i 2000)) (make-vector 100 i))
  (holds? tag))

(define (holds? tag)
  (every (lambda (i) (equal? (vector-ref table i) (entry tag i))) (iota size)))

;; Each generation forks the next, then works beside it.
(define (generation depth inherited)
  (and (holds? inherited)
       (if (zero? depth)
           (begin (gc) (rewrite! 'last))
           (let ((child (primitive-fork)))
             (when (zero? child)
               (primitive-_exit (if (and (holds? inherited)
                                         (rewrite! (- depth))
                                         (generation (- depth 1) (- depth)))
                                    0
                                    1)))
             (let ((intact (rewrite! depth)))
               (and (eqv? 0 (status:exit-val (cdr (waitpid child)))) intact))))))

(rewrite! 'first)
(gc)
(simple-format #t "every generation intact: ~a~%" (generation 2 'first))
(gc)
(simple-format #t "parent intact: ~a~%" (holds? 2))
