/** Client of the Firn ID service. */
module firn {
  exports firn;
}
