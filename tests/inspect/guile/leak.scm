;; A server that means to forget each session, and does not. It says where the leak is.
(use-modules (system foreign))

(define snapshot
  (let ((write (pointer->procedure int (dynamic-func "stillpoint_gc_write_snapshot" (dynamic-link))
                                   '(*))))
    (lambda (file) (write (string->pointer file)))))

(define sessions (make-vector 4096 '()))

(define (serve! id)
  (let ((reply (map number->string (iota 20)))
        (bucket (modulo id 4096)))
    (vector-set! sessions bucket (acons id (make-vector 100 id) (vector-ref sessions bucket)))
    (apply string-append reply)))

(for-each serve! (iota 2000))
(snapshot "before")
(for-each serve! (iota 18000 2000))
(format #t "leak 0x~a~%" (number->string (object-address sessions) 16))
