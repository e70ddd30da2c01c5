"""An OpenCV pipeline on UMat, from a colour image to a mask of its edges. Prints digests."""

import hashlib
import sys

import cv2
import numpy as np


def main():
    if not cv2.ocl.useOpenCL():
        sys.exit("OpenCV found no OpenCL device; set OPENCV_OPENCL_DEVICE")
    random = np.random.default_rng(1)
    for _ in range(2):
        frame = cv2.UMat(random.integers(0, 256, (240, 320, 3), dtype=np.uint8))
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        blurred = cv2.GaussianBlur(grey, (5, 5), 1.2)
        gradient = cv2.Sobel(blurred, cv2.CV_32F, 1, 0)
        small = cv2.resize(gradient, (200, 150))
        _, mask = cv2.threshold(small, 20, 255, cv2.THRESH_BINARY)
        # Its work-items diverge behind a barrier.
        half = cv2.pyrDown(grey)
        for stage in (grey, blurred, gradient, small, mask, half):
            print(hashlib.sha256(stage.get().tobytes()).hexdigest())


if __name__ == "__main__":
    main()
