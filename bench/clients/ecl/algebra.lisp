;;; Computer algebra: powers and products of sparse polynomials with bignum
;;; coefficients, kept as sorted lists of (packed-exponents . coefficient).
(declaim (optimize (speed 2) (safety 1)))

(defun scaled (n)
  (max 1 (floor (* n (parse-integer (or (ext:getenv "WORKLOAD_PERCENT") "100"))) 100)))

(defun poly+ (a b)
  (let ((out '()))
    (loop while (and a b)
          do (let ((ea (caar a)) (eb (caar b)))
               (declare (fixnum ea eb))
               (cond ((> ea eb) (push (pop a) out))
                     ((< ea eb) (push (pop b) out))
                     (t (let ((c (+ (cdr (pop a)) (cdr (pop b)))))
                          (unless (eql c 0) (push (cons ea c) out)))))))
    (nreconc out (or a b))))

(defun term* (term p)
  (loop for (e . c) in p collect (cons (+ e (car term)) (* c (cdr term)))))

(defun poly* (a b)
  (if (rest a)
      (let ((half (floor (length a) 2)))
        (poly+ (poly* (subseq a 0 half) b) (poly* (nthcdr half a) b)))
      (and a (term* (first a) b))))

(defun derive (p shift)
  (loop for (e . c) in p
        for power = (ldb (byte 8 shift) e)
        unless (zerop power) collect (cons (- e (ash 1 shift)) (* c power))))

(defun digest (p sum)
  (loop for (e . c) in p do (setf sum (mod (+ (* sum 31) e c) 1000000007)))
  sum)

(defun main ()
  (let ((kept '()) (sum 0) (terms 0))
    (dotimes (round (scaled 6))
      (let* ((base (loop for shift in '(24 16 8 0) for c from (+ 3 round) by 7
                         collect (cons (ash 1 shift) c)))
             (base (append base (list (cons 0 -1))))
             (p base))
        (loop for n from 2 to (+ 12 (scaled 10))
              do (setf p (poly* base p))
                 (push (poly+ (derive p 8) (derive p 24)) kept)
                 (when (= n 7) (push (poly* p (poly+ p base)) kept)))))
    (dolist (p kept)
      (incf terms (length p))
      (setf sum (digest p sum)))
    (format t "terms ~d checksum ~d~%" terms sum)))
