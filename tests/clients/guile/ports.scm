;; A program that leaves its files to their finalizers: descriptors come back, buffered output is
;; flushed, and a port that is still in use stays open.
(use-modules (ice-9 ftw) (ice-9 rdelim) (srfi srfi-1))

(define log-file (string-append (getenv "OUT") "/ports.log"))
(define (open-descriptors) (length (scandir "/proc/self/fd")))

(define kept (open-output-file log-file))
(close-port kept)
(set! kept (open-input-file log-file))
(define before (open-descriptors))

;; The finalizers run on another thread, so it may take a moment.
(define (settles-below? limit)
  (let loop ((tries 0))
    (cond ((< (open-descriptors) limit) #t)
          ((= tries 500) #f)
          (else (gc) (usleep 10000) (loop (+ tries 1))))))

(define (abandon-ports count)
  (do ((i 0 (+ i 1))) ((= i count))
    (display "written, never closed\n" (open-file log-file "a"))))

(simple-format #t "descriptors come back: ~a~%"
               (every (lambda (wave) (abandon-ports 200) (settles-below? (+ before 20))) (iota 10)))

(let loop ((lines 0))
  (let ((line (read-line kept)))
    (if (equal? line "written, never closed")
        (loop (+ lines 1))
        (simple-format #t "output flushed: ~a~%" (and (eof-object? line) (<= 1970 lines 2000))))))
