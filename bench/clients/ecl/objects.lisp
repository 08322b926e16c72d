;;; A spreadsheet of CLOS cells: formulas are closures, edits invalidate
;;; dependants, values are boxed floats and strings, names live in EQUAL
;;; tables, and a weak table caches rendered text.
(declaim (optimize (speed 2) (safety 1)))

(defun scaled (n)
  (max 1 (floor (* n (parse-integer (or (ext:getenv "WORKLOAD_PERCENT") "100"))) 100)))

(defvar *seed* 99)
(defun below (n)
  (setf *seed* (logand (+ (* *seed* 69069) 1) #xffffffff))
  (mod (ash *seed* -8) n))

(defclass cell ()
  ((name :initarg :name :reader name)
   (formula :accessor formula)
   (cached :initform nil :accessor cached)
   (users :initform '() :accessor users)
   (history :initform '() :accessor history)))

(declaim (fixnum *rows*))
(defvar *rows* (scaled 6000))
(defconstant +columns+ 8)
(defvar *sheet* (make-hash-table :test 'equal))
(defvar *rendered* (make-hash-table :test 'eq :weakness :key))

(defun cell-at (row column)
  (let ((name (concatenate 'string (string (code-char (+ 65 column))) (princ-to-string row))))
    (or (gethash name *sheet*) (setf (gethash name *sheet*) (make-instance 'cell :name name)))))

(defmethod value ((c cell))
  (or (cached c)
      (let ((v (funcall (formula c))))
        (setf (history c) (cons v (subseq (history c) 0 (min 3 (length (history c))))))
        (setf (cached c) v))))

(defmethod invalidate ((c cell))
  (when (cached c)
    (setf (cached c) nil)
    (mapc #'invalidate (shiftf (users c) '()))))

(defun edit (row column)
  (let ((c (cell-at row column)) (bias (float (below 1000) 1d0)))
    (invalidate c)
    (setf (formula c)
          (if (zerop column)
              (lambda () (list bias (/ bias 2) (/ bias 4)))
              (let ((inputs (loop repeat 2 collect (cell-at (below *rows*) (1- column)))))
                (lambda ()
                  (dolist (i inputs) (pushnew c (users i)))
                  (apply #'mapcar (lambda (&rest xs) (+ bias (/ (reduce #'+ xs) 2)))
                         (mapcar #'value inputs))))))))

(defun render (c)
  (let ((v (value c)))
    (or (gethash v *rendered*)
        (setf (gethash v *rendered*) (format nil "~a:~{ ~d~}" (name c) (mapcar #'floor v))))))

(defun main ()
  (dotimes (column +columns+) (dotimes (row *rows*) (edit row column)))
  (let ((sum 0))
    (dotimes (i (scaled 7000))
      (edit (below *rows*) (below +columns+))
      (loop for ch across (render (cell-at (below *rows*) (1- +columns+)))
            do (setf sum (mod (+ (* sum 31) (char-code ch)) 1000000007))))
    (format t "cells ~d checksum ~d~%" (hash-table-count *sheet*) sum)))
